"""What one case of a rule must show, at an index that stands for any.

The conditions of pads, concatenations and masks are decided first. Elements that are then equal by
their form need no more. The rest go to the solver, as a claim about scalars.
"""

from __future__ import annotations

from contextlib import suppress

from eqsat.ir.types import DType
from eqsat.proving.equality.definedness import Definedness
from eqsat.proving.equality.lowering import Given, inside
from eqsat.proving.equality.matrices import Algebra
from eqsat.proving.equality.properties import Properties
from eqsat.proving.scalars.claims import Claim, show
from eqsat.proving.scalars.reals import may_be_undefined
from eqsat.proving.semantics.matrices import matrix
from eqsat.proving.semantics.tensor import Tensor, is_applied, is_literal
from eqsat.proving.symbolic.path import Doubt, Obligations, Path
from eqsat.proving.symbolic.terms import Shape, Term, term, walk


class Goals:
    """Each method raises `Doubt` unless it has shown its goal."""

    def __init__(self, path: Path, is_real: bool) -> None:
        self._path, self._is_real = path, is_real
        self._algebra = Algebra(path, is_real)

    def _any_index(self, shape: Shape) -> tuple[Shape, Given]:
        shape = self._path.resolved(shape)
        index: Shape = tuple(0 if extent == 1 else self._path.fresh() for extent in shape)
        return index, inside((), tuple(zip(index, shape, strict=True)))

    def equal(self, left: Tensor, right: Tensor) -> None:
        need = Obligations(self._path, "the right side may have another type")
        need.same((left.shape, left.dtype), (right.shape, right.dtype))
        index, given = self._any_index(left.shape)
        if False in given:
            return
        algebra = self._algebra
        for (a, b), case in algebra.lowering.cases((left.at(index), right.at(index)), given):
            if algebra.congruence.are_equal_as_lowered(a, b, case) and (
                not self._is_real or Definedness(algebra, a, case).is_defined(b)
            ):
                continue
            self._show(term("same", DType.i1, a, b), a, case, "the two sides may differ")

    def all_true(self, meaning: Tensor, subject: Tensor, is_total: bool, complaint: str) -> None:
        """`is_total` says that the meaning has a value wherever its subject has."""
        index, given = self._any_index(meaning.shape)
        if False in given:
            return
        algebra, resolved = self._algebra, self._path.resolved
        is_pointwise = resolved(meaning.shape) == resolved(subject.shape)
        values = (meaning.at(index), *([subject.at(index)] if is_pointwise else []))
        for (claim, *element), case in algebra.lowering.cases(values, given):
            if is_literal(claim, 1):
                continue
            left = element[0] if element else None
            is_equation = (
                is_total and is_applied(claim, "compare") and claim.args[2] == ("EQ", "partial")
            )
            if is_equation and self._is_real and self._are_equal(claim.args[3], case):
                continue
            self._show(claim, left, case, complaint)

    def _are_equal(self, pair: tuple[Term, Term], given: Given) -> bool:
        return self._algebra.congruence.are_equal(*pair, given)

    def has(self, x: Tensor, property: str) -> bool:
        """Whether each matrix of `x` is shown to have a default property."""
        if x.rank < 2:
            return False
        index, given = self._any_index(x.shape)
        if False in given:
            return True
        a = matrix(self._path, x.shape[-2:], lambda i, j: x.at((*index[:-2], i, j)))
        a = self._algebra.lowering.lowered(self._path.resolved(a), given)
        properties = Properties(self._algebra, Definedness(self._algebra, a, given))
        return properties.has(a, property, given) or not self._path.is_possible(given)

    def _show(self, claim: Term, left: Term | None, given: Given, complaint: str) -> None:
        if not self._path.is_possible(given):
            return None
        claim, left = self._path.resolved((claim, left))
        if claim.op == "same":
            # A mask on both sides may be any boolean, which saves going through its types.
            ours, theirs = (
                {x for x in walk(side) if is_applied(x, "compare")} for side in claim.args[1:]
            )
            if masks := {x for x in ours & theirs if "count" in x.ops}:
                with suppress(Doubt):
                    return self._show_of_scalars(claim, left, masks, given, complaint)
        return self._show_of_scalars(claim, left, set(), given, complaint)

    def _show_of_scalars(
        self, claim: Term, left: Term | None, opaque: set[Term], given: Given, complaint: str
    ) -> None:
        """With a numbered leaf for each read, fold and entry, and the hypotheses set apart."""
        leaves: list[Term] = []
        hypotheses: dict[Term, None] = {}

        def scalar(x: Term) -> Term:
            dtype, *args = x.args
            if x.op == "given":
                hypotheses[scalar(args[1])] = None
                return scalar(args[0])
            if x.op == "same":
                return term("same", dtype, *map(scalar, args))
            if x.op == "apply" and x not in opaque:
                return term("apply", dtype, *args[:2], tuple(map(scalar, args[2])))
            if x.op in ("literal", "neutral", "count", "integer"):
                return x
            known = (at for at, other in enumerate(leaves) if self._is_same_leaf(other, x, given))
            if (at := next(known, len(leaves))) == len(leaves):
                leaves.append(x)
            return term("leaf", dtype, at, may_be_undefined(x))

        goal, left = scalar(claim), left and scalar(left)
        show(
            self._path,
            Claim(goal, left, tuple(hypotheses), leaves, given),
            self._is_real,
            complaint,
        )

    def _is_same_leaf(self, a: Term, b: Term, given: Given) -> bool:
        """Over the reals, each must also have a value where the other has."""
        algebra = self._algebra
        if a is b or a.op != b.op or a.args[0] != b.args[0]:
            return a is b
        if not algebra.congruence.are_equal_as_lowered(a, b, given):
            return False
        pairs = ((a, b), (b, a)) if self._is_real else ()
        return all(Definedness(algebra, x, given).is_defined(y) for x, y in pairs)
