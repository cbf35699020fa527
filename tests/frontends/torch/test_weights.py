"""Weights are constants in inference, and no change to one goes unnoticed."""

import copy

import numpy as np
import pytest

N = 72  # a weight of N x N is too large to be compared on each call
CLOSE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.fixture
def layer(torch):
    with torch.no_grad():
        yield torch.nn.Linear(N, N, bias=False)


@pytest.fixture
def checker(torch):
    def of(model, rows=2):
        """A function that calls the compiled model. Eager PyTorch gets a copy of the weight."""
        compiled = torch.compile(model, backend="eqsat", dynamic=False)
        x = torch.randn(rows, N)
        return lambda: torch.testing.assert_close(compiled(x), x @ model.weight.clone().T, **CLOSE)

    return of


def weights_are_constant(builds):
    return [len(module.entry.body.parameters) == 1 for module in builds]


CHANGES = {
    "in place": lambda layer: layer.weight.mul_(2),
    "through data": lambda layer: layer.weight.data[1, 2].fill_(9),
    "through NumPy": lambda layer: layer.weight.detach().numpy().put(5, 9),
    "through the storage": lambda layer: layer.weight.untyped_storage().fill_(0),
    "new data": lambda layer: setattr(layer.weight, "data", layer.weight + 1),
    "new parameter": lambda layer: setattr(layer, "weight", type(layer.weight)(layer.weight + 1)),
    "checkpoint": lambda layer: layer.load_state_dict({"weight": layer.weight + 1}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_weight_is_packed_again(layer, checker, builds, change):
    check = checker(layer)
    check(), check()
    CHANGES[change](layer)
    check(), check()
    assert weights_are_constant(builds) == [True, True]


def test_a_weight_that_keeps_changing_becomes_an_argument(layer, checker, builds):
    check = checker(layer)
    for _ in range(5):
        check(), layer.weight.data.add_(1)
    assert weights_are_constant(builds) == [True, True, False]


def test_reading_a_weight_builds_nothing(layer, checker, builds):
    check = checker(layer)
    check(), layer.weight.detach().numpy().sum(), check()
    assert weights_are_constant(builds) == [True]


@pytest.mark.parametrize("is_late", [False, True])
def test_a_view_that_is_kept_makes_it_an_argument(layer, checker, builds, is_late):
    check = checker(layer)
    if is_late:
        check()
    view = layer.weight.detach().numpy()
    check(), view.fill(3), check()
    assert weights_are_constant(builds) == [True] * is_late + [False]


def test_a_weight_that_dlpack_holds_is_an_argument(layer, checker, builds):
    view, check = np.from_dlpack(layer.weight.requires_grad_(False)), checker(layer)
    check(), view.fill(3), check()
    assert weights_are_constant(builds) == [False]


def test_memory_of_numpy_is_an_argument(torch, layer, checker, builds):
    layer.weight.data = torch.from_numpy(array := np.eye(N, dtype="f4"))
    check = checker(layer)
    check(), array.fill(3), check()
    assert weights_are_constant(builds) == [False]


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_private_mapping_is_constant(torch, layer, checker, builds, tmp_path, is_shared):
    np.eye(N, dtype="f4").tofile(path := tmp_path / "weights")
    layer.weight.data = torch.from_file(str(path), is_shared, N * N).view(N, N).detach()
    check = checker(layer)
    check()
    layer.weight.data.neg_()
    check()
    assert weights_are_constant(builds) == ([False] if is_shared else [True, True])


def test_every_graph_of_a_weight_notices(layer, checker):
    first, second = checker(layer, 2), checker(layer, 3)
    first(), second()
    layer.weight.data.add_(1)
    first(), second()


def test_models_that_share_a_graph_keep_their_weights(layer, checker):
    (other := copy.deepcopy(layer)).weight.neg_()
    for check in [checker(layer), checker(other)] * 2:
        check()


def test_tensors_of_inference_mode_have_no_version(torch, checker, builds):
    with torch.inference_mode():
        check = checker(layer := torch.nn.Linear(N, N, bias=False))
        check(), layer.weight.add_(1), check()
    assert weights_are_constant(builds) == [True, True]


def test_a_small_weight_is_constant_whoever_shares_it(torch, builds):
    norm, x = torch.nn.BatchNorm1d(4).eval(), torch.randn(2, 4)
    norm.running_mean = torch.from_numpy(array := np.zeros(4, "f4"))
    with torch.no_grad():
        compiled = torch.compile(norm, backend="eqsat")
        for mean in 0, 0, 1:
            array[2] = mean
            torch.testing.assert_close(compiled(x), norm(x))
    assert weights_are_constant(builds) == [True, True]
