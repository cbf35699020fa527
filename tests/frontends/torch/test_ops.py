"""The cases that `op_db` in f32 misses or has few of. Those of one test are one program."""

import math

import pytest

SPECIAL = [0.0, -0.0, 0.1, 1, -1, 2.5, -3.5, 7, 1e-30, 1e30, math.inf, -math.inf, math.nan]


@pytest.fixture
def agree(torch, left):
    def check(cases, **tensors):
        """`cases` are expressions, between semicolons. Gradients are compared too, if any."""
        texts = [each.strip() for each in cases.split(";")]
        names = {"torch": torch, "F": torch.nn.functional}
        function = eval(f"lambda {', '.join(tensors)}: [{', '.join(texts)}]", names)
        inputs = [x for x in tensors.values() if x.requires_grad]

        def outcome(function):
            results = dict(zip(texts, function(**tensors), strict=True))
            if inputs:
                loss = sum(y.sin().sum() for y in results.values())
                results |= dict(enumerate(torch.autograd.grad(loss, inputs)))
            return results

        got = outcome(torch.compile(function, backend="eqsat", fullgraph=True))
        tolerance = {"rtol": 1e-4, "atol": 1e-4} if inputs else {}
        torch.testing.assert_close(got, outcome(function), equal_nan=True, **tolerance)
        assert not left()

    return check


def test_special_values(torch, agree):
    x = torch.tensor(SPECIAL)
    agree(
        """x // y; x % y; x.div(y, rounding_mode="trunc"); x.clamp(y, -y); x.fmax(y); x.copysign(y);
        x ** y; x ** 0.5; x ** -0.5; x.sign(); x.relu(); x.round(); x.bool(); x != y; F.elu(x);
        F.leaky_relu(x); F.hardtanh(x); x.log10(); x.lgamma(); x.erfinv(); (x + y).max(0);
        (x + y).argmin(1); (x + y).softmax(0); torch.addmm(x[-1], y[:1], y[3:4], beta=0)""",
        x=x,
        y=x[:-1, None].clone(),
    )


def test_type_promotion(torch, agree):
    agree(
        """i // -3; i % -3; i / 2; i ** 2; i >> 1; i.sqrt(); i + u; i < u; i > 0.5; u.sum(); u * 9;
        b + b; b.cumsum(0); b == 1; u == n; n > d; x == d; x * d; h * 1e-6 * 1e5; h == 0.1;
        (x * -9).to(torch.uint8); torch.where(b, i, x); torch.cat([u, x, x[:0]]); h[None] @ h""",
        i=torch.tensor([-7, 0, 6], dtype=torch.int8),
        u=torch.tensor([200, 0, 1], dtype=torch.uint8),
        b=torch.tensor([True, False, True]),
        x=torch.tensor([0.1, -2, 3]),
        h=torch.tensor([0.1, 900, 3]).bfloat16(),
        n=torch.tensor(257),
        d=torch.tensor(0.1, dtype=torch.float64),
    )


def test_a_float_promotes_integers_to_the_default_type(torch, agree):
    torch.set_default_dtype(torch.float64)
    try:
        agree("i > 16777216.5", i=torch.tensor([16777217]))
    finally:
        torch.set_default_dtype(torch.float32)


def test_indexing(torch, agree):
    agree(
        """x[i, :, j]; x[:, i, j]; x[:, j]; x.take(j[1]); x.index_put([i, j], x[0, 0], True);
        x.index_put([x > 0], torch.tensor(2.0)); x.gather(2, k); x.scatter_add(1, k, x);
        x.scatter_reduce(0, k, x, "amax", include_self=False); x.diagonal(-1, 2, 0);
        x.slice_scatter(x[..., :2], 2, -4, None, 2); x.unfold(1, 2, 1); F.pad(x, (2, -1))""",
        x=torch.randn(3, 4, 5),
        i=torch.tensor([[-1], [2]]),
        j=torch.tensor([0, -3, 0]),
        k=torch.randint(3, (2, 3, 2)),
    )


def test_pooling_breaks_ties_as_pytorch_does(torch, agree):
    x = torch.tensor([0, 1, -math.inf, -math.inf, 1, math.nan])[torch.randint(6, (1, 2, 7, 8))]
    agree("F.max_pool2d(x, (2, 3), 2, 1, (2, 1), ceil_mode=True, return_indices=True)", x=x)


def test_gradients_of_windows(torch, agree):
    agree(
        """F.conv2d(x, w, None, (2, 3), (3, 0), (1, 2), 2);
        F.conv_transpose2d(x, w, b, 2, 1, (1, 0), 2, 2);
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True); F.avg_pool2d(x, (3, 2), 3, 1, False, False)""",
        x=torch.randn(2, 4, 6, 7, requires_grad=True),
        w=torch.randn(4, 2, 3, 2).div(4).requires_grad_(),
        b=torch.randn(4, requires_grad=True),
    )
