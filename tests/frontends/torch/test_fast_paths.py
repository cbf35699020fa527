"""The decompositions against PyTorch's fused kernels."""

import itertools

import pytest


@pytest.fixture
def masks(torch):
    """The second sequence is all padding, which gives NaN."""
    padding, causal = torch.arange(5) >= torch.tensor([[3], [0]]), torch.ones(5, 5).triu(1) > 0
    return [(None, None), (None, padding), (causal, None), (causal, padding)]


@pytest.fixture
def agree(torch):
    from torch.utils._python_dispatch import TorchDispatchMode

    from eqsat.frontends.torch.fast_paths import FAST_PATHS

    class Decomposing(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
            self.count += op in FAST_PATHS
            return FAST_PATHS.get(op, op)(*arguments, **keywords or {})

    @torch.no_grad()
    def check(module, *arguments, **keywords):
        for parameter in module.eval().parameters():
            parameter.normal_(0, 0.5)
        with Decomposing() as mode:
            got = module(*arguments, **keywords)
        assert mode.count == 1
        torch.testing.assert_close(got, module(*arguments, **keywords), equal_nan=True)

    return check


def test_attention(torch, agree, masks):
    module, x = torch.nn.MultiheadAttention(8, 2, batch_first=True), torch.randn(2, 5, 8)
    for (mask, padding), needed, averaged in itertools.product(masks, *[(False, True)] * 2):
        agree(module, x, x, x, padding, needed, mask, averaged)


def test_an_encoder_layer(torch, agree, masks):
    for pair, activation, first in itertools.product(masks, ("relu", "gelu"), (False, True)):
        layer = torch.nn.TransformerEncoderLayer(8, 2, 12, 0, activation, 0.1, True, first)
        agree(layer, torch.randn(2, 5, 8), *pair)


def test_nothing_of_them_is_left_to_pytorch(torch, left):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 12, batch_first=True).eval()

    def model(x):
        x = layer(x)
        return layer.self_attn(x, x, x, need_weights=False)

    with torch.no_grad():
        x = torch.randn(2, 5, 8)
        torch.testing.assert_close(torch.compile(model, backend="eqsat")(x), model(x))
    assert not left()
