"""What proofs take for granted. A proof names those that it used."""

from enum import Enum


class Axiom(Enum):
    commutativity = "The ops that a pattern matches in either order are commutative."
    ieee_special_values = (
        "A float sum, product, quotient or root has the signs, zeros, infinities and NaN of "
        "IEEE 754. Sums and products commute, x * 1 = x / 1 = x, and x / x = 1."
    )
    elementary_signs = (
        "exp, exp2, logistic and cosh are never negative; log1p, expm1 and tanh are not negative "
        "unless their argument is; cos and cosh are even; x^0 = 1 and x^1 = x."
    )
    exponential = (
        "exp is positive and increasing, exp 0 = 1, and exp(a + b) = exp a exp b. log is its "
        "inverse, and the two define power, logistic and the hyperbolic functions."
    )
    trigonometry = (
        "The addition formulas of sin and cos, and exp(a + ib) = exp a (cos b + i sin b)."
    )
    order_of_accumulation = "A reduction or a dot may take its elements in any order."
    inverse = (
        "solve(a, b) = a⁻¹ b, also by a triangle or by LU; (aᵀ)⁻¹ = (a⁻¹)ᵀ, (a b)⁻¹ = b⁻¹ a⁻¹ and "
        "(a⁻¹)⁻¹ = a; the inverse of a diagonal, triangular or orthogonal matrix."
    )
    determinant = (
        "det is multiplicative, det aᵀ = det a, and that of a triangle is the product of its "
        "diagonal."
    )
    factorizations = (
        "A Cholesky factor is triangular and invertible, and those of QR, eigh and svd orthogonal."
    )
    matrix_properties = (
        "Transposes, inverses and products keep a matrix invertible, orthogonal or a permutation; "
        "a definite matrix is a semidefinite one that is invertible."
    )
    semidefinite = (
        "Sums, elementwise products, nonnegative multiples, congruences and inverses of "
        "semidefinite matrices are semidefinite, and so is x xᵀ."
    )
