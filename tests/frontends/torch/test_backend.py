"""`torch.compile(backend="eqsat")` against eager PyTorch."""

import copy
import subprocess
import sys

import pytest

import eqsat


@pytest.fixture
def agree(torch):
    def check(function, *arguments, **options):
        """Also in strides, and in what becomes of the arguments. Gives the compiled function."""
        compiled = torch.compile(function, backend="eqsat", fullgraph=True, **options)
        ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
        got, want = (compiled(*ours), ours), (function(*theirs), theirs)
        torch.testing.assert_close(got, want, check_stride=True, equal_nan=True)
        return compiled

    return check


def test_importing_eqsat_does_not_import_torch():
    code = "import sys, eqsat; eqsat.from_torch; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_inference_is_one_program_with_constant_weights(torch, agree, builds, left):
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Flatten(),
        nn.Linear(36, 5),
    )
    model(x := torch.randn(2, 2, 6, 6))
    with torch.no_grad():
        agree(model.eval(), x)
    assert [len(module.entry.body.parameters) for module in builds] == [1] and not left()


def test_training_gives_gradients_and_running_statistics(torch, left):
    nn = torch.nn
    theirs = nn.Sequential(
        nn.Conv2d(2, 4, 3, stride=2, groups=2),
        nn.BatchNorm2d(4),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16, 3),
    )
    ours, x, labels = copy.deepcopy(theirs), torch.randn(3, 2, 10, 10), torch.tensor([0, 2, 1])
    for model, run in (theirs, theirs), (ours, torch.compile(ours, backend="eqsat")):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(2):
            optimizer.zero_grad()
            nn.functional.cross_entropy(run(x), labels).backward()
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert not left()


def test_attention_with_shared_heads_and_a_hidden_row(torch, left):
    def attend(q, k, v):
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)

    mask = torch.ones(3, 5, dtype=torch.bool).tril(-1)
    xs = [torch.randn(1, *s, 8, requires_grad=True) for s in ((4, 3), (2, 5), (2, 5))]
    results = attend(*xs), torch.compile(attend, backend="eqsat")(*xs)
    want, got = ((y, *torch.autograd.grad(y.sin().sum(), xs)) for y in results)
    torch.testing.assert_close(got, want)
    assert not left()


def test_a_missing_op_runs_in_pytorch_and_is_named(torch, agree, builds, left):
    agree(lambda x: torch.special.i0((x * 2).T[1:]) + x[0, 0], torch.randn(3, 4))
    assert len(builds) == 2 and left() == [
        "eqsat leaves aten.i0.default to PyTorch: eqsat has no such op"
    ]


def test_random_numbers_are_pytorch_s(torch):
    def noisy(x):
        return torch.nn.functional.dropout(x * 2) + torch.rand(8)

    x, results = torch.randn(8), []
    for function in noisy, torch.compile(noisy, backend="eqsat"):
        torch.manual_seed(1)
        results.append(function(x))
    torch.testing.assert_close(*results)


def test_sizes_that_depend_on_data(torch, agree):
    agree(lambda x: (x * 2)[x > 0].sum() + x, torch.randn(9))


def test_inputs_are_mutated(torch, agree, left):
    def update(cache, x, position):
        cache[:, position] = x
        cache[0, ::2].mul_(2)
        return cache.sum(1)

    agree(update, torch.randn(2, 5), torch.randn(2, 1), torch.tensor([-2]))
    assert not left()


@pytest.mark.parametrize("is_strided", [False, True])
def test_a_cache_is_updated_in_place(torch, monkeypatch, is_strided):
    from eqsat.runtime import executable

    def step(cache, x, position):
        before = cache[:, 3].clone()
        cache.index_copy_(1, position, x)
        return cache.sum(1), before

    same, is_same = [], executable._is_same
    monkeypatch.setattr(executable, "_is_same", lambda *xs: same.append(is_same(*xs)) or same[-1])
    cache = torch.randn(4, 64, 32)[..., :: 1 + is_strided]
    others, expected = (torch.randn(4, 1, cache.shape[2]), torch.tensor([3])), cache.clone()
    version, compiled = cache._version, torch.compile(step, backend="eqsat")
    with torch.no_grad():
        torch.testing.assert_close(compiled(cache, *others), step(expected, *others))
        assert torch.equal(cache, expected)
        assert cache._version > version
        assert any(same) != is_strided
        with pytest.raises(IndexError):
            compiled(cache, others[0], torch.tensor([64]))


def test_results_alias_as_in_pytorch(torch):
    def views(x):
        y = x + 1
        return x[1], y, y.T, y.clone()

    row, y, transposed, clone = torch.compile(views, backend="eqsat")(x := torch.zeros(2, 3))
    row.fill_(5), y.fill_(7)
    assert (x.sum(), transposed.sum(), clone.sum()) == (15, 42, 6)


def test_each_size_is_built_once(torch, builds, left):
    def function(x, n):
        return x[:, :n].softmax(0).flatten() / x.shape[0], x.shape[0] + n

    compiled = torch.compile(function, backend="eqsat", dynamic=True)
    for rows, n in (3, 2), (4, 3), (3, 2), (3, 3):
        x = torch.randn(rows, 5)
        torch.testing.assert_close(compiled(x, n), function(x, n))
    assert len(builds) == 3 and not left()


def test_strided_tensors(torch, left):
    def function(*xs):
        return [x * 2 for x in xs]

    x = torch.randn(2, 3, 4, 5)
    xs = x.permute(0, 3, 1, 2), x[1:, :, ::2].mT, x[0, 0, 0].expand(3, 5), x[:0], x.bfloat16()
    got = torch.compile(function, backend="eqsat")(*xs)
    torch.testing.assert_close(got, function(*xs), check_stride=True)
    assert not left()


def test_a_dense_tensor_crosses_without_a_copy(torch):
    from eqsat.frontends.torch.layouts import Layout
    from eqsat.frontends.torch.tensors import Crossing
    from eqsat.ir.types import DType, TensorType

    x = torch.randn(2, 3, 4).permute(2, 0, 1)
    crossing = Crossing(Layout(TensorType((4, 2, 3), DType.f32), x.stride()))
    array = crossing.array(crossing.dense(x))
    assert (array.ctypes.data, array.shape) == (x.data_ptr(), (2, 3, 4))


def test_a_bad_index_raises_pytorch_s_error(torch, agree):
    table = torch.randn(5, 3)
    embed = agree(lambda ids: torch.nn.functional.embedding(ids, table), torch.tensor([0, 4]))
    for bad in 5, -1:
        with pytest.raises(IndexError, match="index out of range in self"):
            embed(torch.tensor([0, bad]))
    put = agree(lambda ids: table.index_put([ids], table[0]), torch.tensor([-5]))
    with pytest.raises(IndexError, match="index -6 is out of bounds"):
        put(torch.tensor([-6]))


def test_integer_division_by_zero_raises(torch):
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        torch.compile(lambda x: x // (x - 1), backend="eqsat")(torch.arange(3))


def test_options_reach_the_optimizer(torch):
    def function(x):
        return x + 1e8 - 1e8

    x = torch.ones(4)
    for options, want in [
        ({"threads": 1, "cost": "flops"}, 0),
        ({"fast_math": True}, 1),
        ({"fast_math": True, "rules": []}, 0),
    ]:
        assert torch.compile(function, backend="eqsat", options=options)(x).tolist() == [want] * 4


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"options": {"fastmath": True}}, "did you mean 'fast_math'"),
        ({"options": {"fast_math": "no"}}, "True or False"),
        ({"options": {"cost": "quick"}}, "quick"),
        ({"mode": "max-autotune"}, "no mode 'max-autotune'"),
    ],
)
def test_bad_options_are_refused(torch, keywords, message):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=message) as caught:
        torch.compile(lambda x: x + 1, backend="eqsat", **keywords)(torch.ones(1))
    assert isinstance(caught.value.inner_exception, eqsat.Error)
