"""Sizes, opsets, refusals, external data and damaged files."""

import random
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import eqsat

FLATTEN = """(float[batch,2,3] x) => (float y) <int64[1] zero = {0}, int64[1] rest = {-1}> {
    shape = Shape(x)
    rows = Gather(shape, zero)
    target = Concat<axis = 0>(rows, rest)
    y = Reshape(x, target) }"""


@pytest.mark.parametrize(
    "sizes", [{"dims": {"batch": 4}}, {"shapes": {"x": (4, 2, 3)}}, {"shapes": [(4, 2, 3)]}]
)
def test_shape_arithmetic_folds(load, sizes):
    body = load(FLATTEN, **sizes).entry.body
    assert (body.op_count, body.result_types[0].shape) == (1, (4, 6))


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({}, r"input 0 \(x\): its shape is \[batch, 2, 3\].*--dim batch="),
        ({"dims": {"btach": 1}}, "did you mean 'batch'"),
        ({"shapes": {"z": (1,)}}, "argument 'z'"),
        ({"shapes": [(4, 2)]}, r"cannot be \[4, 2\]"),
        ({"shapes": [(4, 2, 3)], "dims": {"batch": 5}}, r"\[5, 2, 3\], which cannot be"),
    ],
)
def test_wrong_sizes_are_explained(load, sizes, message):
    with pytest.raises(eqsat.Error, match=message):
        load(FLATTEN, **sizes)


def test_all_refused_nodes_are_named_at_once(load):
    with pytest.raises(eqsat.Error) as caught:
        load("""(float[2,2] x, int64[1] shape, bool flag) => (float y) {
            [first] a = Multinomial(x)
            b = Relu(a)
            [second] c = Reshape(b, shape)
            [third] y = If(flag) <
                then_branch = t () => (float d) { d = NonZero(x) },
                else_branch = e () => (float f) { [inner] f = my.Custom(x) }> }""")
    assert str(caught.value).splitlines()[1:] == [
        "  node 'first' (Multinomial): unsupported op",
        "  node 'second' (Reshape): its input 'shape' depends on data, but must be constant",
        "  node 'third' (If): the node that makes 'd' (NonZero): "
        "the size of its result depends on data",
        "  node 'third' (If): node 'inner' (my.Custom): unsupported op",
    ]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("y = Relu<alpha = 1.0>(x)", "has no attribute 'alpha'"),
        ("y = Softmax<axis = 1.0>(x)", "must be of type INT"),
        ("y = Softmax<axis = 3>(x)", "out of range"),
        ("y = Concat(x)", "'axis' is missing"),
        ("y = Add(x)", "cannot take 1 input"),
        ("y = Not(x)", "cannot be a tensor<1x1x1xf32>"),
        ("y = Relu(z)", "nothing defines 'z'"),
        ("y, z = Relu(x)", "output 1 is not supported"),
        ("y = Cast<to = 8>(x)", "string is not supported"),
        ("y = RNN<clip = 1.0>(x, x, x)", "attribute 'clip' is not supported"),
        ("y = MaxPool<kernel_shape = [1, 1]>(x)", "must have 1 element"),
        ("y = SpaceToDepth<blocksize = 1>(x)", "do not fit together"),
        ("i = Constant<value_int = 1>()  y = Gather(x, i)", "out of range"),
    ],
)
def test_what_is_not_handled_is_refused(load, node, message):
    with pytest.raises(eqsat.Error, match=message):
        load(f"(float[1,1,1] x) => (float y) {{ {node} }}")


@pytest.mark.parametrize(
    "attributes",
    [
        'kernel_shape = [1], strides = [4], auto_pad = "SAME_UPPER"',
        "kernel_shape = [2], strides = [2], dilations = [2], ceil_mode = 1, count_include_pad = 1",
    ],
)
def test_windows_without_an_agreed_meaning_are_refused(load, attributes):
    with pytest.raises(eqsat.Error, match="runtimes disagree"):
        load(f"(float[1,1,8] x) => (float y) {{ y = AveragePool<{attributes}>(x) }}")


@pytest.fixture
def stored(onnx, parse, tmp_path):
    """Writes a model whose weights are at that location, and gives its path."""
    (tmp_path / "inner").mkdir()
    for name in ("weights", "inner/weights"):
        np.float32([0, 1, 2]).tofile(tmp_path / name)

    def stored(location, offset=4):
        model = parse("() => (float w) {}")
        tensor = model.graph.initializer.add(name="w", dims=[2], data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value=str(location))
        tensor.external_data.add(key="offset", value=str(offset))
        (tmp_path / "inner/model").write_bytes(model.SerializeToString())
        return tmp_path / "inner/model"

    return stored


def test_external_data_is_read_beside_the_model(stored):
    assert eqsat.interpret(eqsat.load(stored("weights"))).tolist() == [1, 2]


def test_a_model_and_its_data_may_be_links_into_one_folder(stored, tmp_path):
    (links := tmp_path / "links").mkdir()
    (links / "model").symlink_to(stored("data"))
    (links / "data").symlink_to(tmp_path / "inner/weights")
    assert eqsat.interpret(eqsat.load(links / "model")).tolist() == [1, 2]


def test_external_data_outside_the_folder_is_refused(stored, tmp_path):
    (tmp_path / "inner/link").symlink_to(tmp_path / "weights")
    for location in ("../weights", tmp_path / "weights", "link"):
        with pytest.raises(eqsat.Error, match="outside the model's folder"):
            eqsat.load(stored(location))


@pytest.mark.parametrize(
    ("location", "offset", "message"),
    [("lost", 0, "no such file"), ("weights", 8, "cut off"), ("weights", "x", "damaged")],
)
def test_damaged_external_data_is_explained(stored, location, offset, message):
    with pytest.raises(eqsat.Error, match=message):
        eqsat.load(stored(location, offset))


def test_a_file_that_is_cut_off_anywhere_is_refused(parse, tmp_path):
    data = parse(FLATTEN).SerializeToString()
    for length in range(1, data.rindex(b"my") - 4):  # the last opset is not needed
        (tmp_path / "model").write_bytes(data[:length])
        with pytest.raises(eqsat.Error, match="damaged or cut off"):
            eqsat.load(tmp_path / "model", dims={"batch": 1})


def test_a_changed_byte_raises_nothing_but_errors(parse, tmp_path):
    data, rng, refused = parse(FLATTEN).SerializeToString(), random.Random(0), 0
    for _ in range(500):
        damaged = bytearray(data)
        damaged[rng.randrange(1, len(data))] = rng.randrange(256)
        (tmp_path / "model").write_bytes(damaged)
        try:
            eqsat.load(tmp_path / "model", dims={"batch": 1})
        except eqsat.Error:
            refused += 1
    assert refused > 250


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    (tmp_path / "model").write_bytes(b"\x08\x0a")
    with pytest.raises(eqsat.Error, match=r"pip install 'eqsat\[onnx\]'"):
        eqsat.load(tmp_path / "model")


def test_the_example_runs(onnx, capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/onnx_model.py"))
    assert capsys.readouterr().out == "[[0.86 0.12 0.03]\n [0.05 0.36 0.59]]\n"


@pytest.mark.parametrize(
    "node",
    [
        "Gather<axis = 1>(x, i)",
        "GatherElements<axis = 1>(x, i)",
        "ScatterElements<axis = 1>(x, i, u)",
    ],
)
def test_check_bounds_names_the_index_and_the_range_of_onnx(parse, node):
    model = parse(
        f"(float[2,n] x, int32[1,2] i) => (float y) <float[1,2] u = {{1, 2}}> {{ y = {node} }}"
    )
    program = eqsat.compile(model, optimize=False, check_bounds=True)
    assert program(np.ones((2, 5), np.float32), np.int32([[-5, 4]])).min() == 1
    for bad in (5, -6):
        with pytest.raises(eqsat.Error, match=rf"index {bad} is out of range \[-5, 4\] .* axis 1"):
            program(np.ones((2, 5), np.float32), np.int32([[0, bad]]))


def test_check_bounds_gives_each_entry_of_an_index_vector_its_own_range(parse):
    model = parse("(float[2,5] x, int64[1,2] i) => (float y) { y = GatherND(x, i) }")
    program, x = eqsat.compile(model, check_bounds=True), np.ones((2, 5), np.float32)
    assert program(x, np.array([[-2, 4]])) == 1
    with pytest.raises(eqsat.Error, match=r"index -3 is out of range \[-2, 1\] .* axis 0"):
        program(x, np.array([[-3, 0]]))
