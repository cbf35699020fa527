"""Models of opsets before 11."""

import numpy as np
import pytest

import eqsat

SLICE = "(float[3] x) => (float[2] y) { y = Slice<starts = [1], ends = [3]>(x) }"
X = np.float32([1, 2, 3])


def test_an_old_opset_is_converted(load):
    assert eqsat.interpret(load(SLICE, opset=9), X).tolist() == [2, 3]


def test_inputs_and_outputs_need_no_shapes(parse, load):
    model = parse(SLICE, opset=9)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    model.graph.output[0].ClearField("type")
    assert eqsat.interpret(load(model, shapes=[(3,)]), X).tolist() == [2, 3]


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("size", [10, 5000])
def test_weights_survive_the_converter(onnx, parse, tmp_path, size, external):
    graph = """(float[2] x) => (float[2] y) {
        s = Slice<starts = [7], ends = [9]>(w)  y = Sum(x, s, c) }"""
    model = parse(graph, opset=9)
    tensor = onnx.numpy_helper.from_array
    model.graph.initializer.append(tensor(np.arange(size, dtype="f"), "w"))
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["c"], value=tensor(X[:2])))
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=external, size_threshold=0, convert_attribute=True)
    assert eqsat.interpret(eqsat.load(path), np.ones(2, np.float32)).tolist() == [9, 11]


@pytest.mark.parametrize(
    ("opset", "node", "want"),
    [
        (9, "Clip<min = 1.5>(x)", [1.5, 2, 3]),
        (9, "Pad<pads = [1, 0], value = 7.0>(x)", [7, 1, 2, 3]),
        (7, "Upsample<scales = [2.0]>(x)", [1, 1, 2, 2, 3, 3]),
        (9, 'Upsample<mode = "linear">(x, up)', [1, 1.5, 2, 2.5, 3, 3]),
        (10, "Resize(x, up)", [1, 1, 2, 2, 3, 3]),
        (10, "Resize(x, down)", [1, 3]),
    ],
)
def test_converted_ops_keep_their_meaning(load, opset, node, want):
    scales = "float[1] up = {2}, float[1] down = {0.75}"
    module = load(f"(float16[3] x) => (float16[n] y) <{scales}> {{ y = {node} }}", opset)
    assert eqsat.interpret(module, X.astype(np.float16)).tolist() == want


@pytest.mark.parametrize(
    ("opset", "node", "message"),
    [
        (9, "Slice<starts = [1]>(x)", "version converter .* 'ends' is missing"),
        (1, "Pad<paddings = [1, 0]>(x)", "version converter .* for Pad"),
        (8, "Scan<num_scan_inputs = 1, body = f (float a) => (float a) {}>(x)", "needs opset 9"),
    ],
)
def test_a_failed_conversion_gives_its_reason(load, opset, node, message):
    with pytest.raises(eqsat.Error, match=message):
        load(f"(float[3] x) => (float[n] y) {{ y = {node} }}", opset)


@pytest.mark.parametrize("axis", [0, 1, 2, -3])
@pytest.mark.parametrize("rank", [0, 1, 2])
def test_an_operand_of_opset_6_lines_up_with_its_axis(load, axis, rank):
    x, y = np.zeros((2, 2, 2, 2), "f"), np.arange(2**rank, dtype="f").reshape((2,) * rank) + 1
    graph = f"""(float[2,2,2,2] x, float{list(y.shape) or ""} y) => (float z) {{
        n = Neg(y)  z = Sub<broadcast = 1, axis = {axis}>(x, n) }}"""
    want = x + y.reshape(y.shape + (1,) * (4 - axis % 4 - rank))
    np.testing.assert_array_equal(eqsat.interpret(load(graph, 6), x, y), want, strict=True)


@pytest.mark.parametrize(("opset", "want"), [(6, [[-1, -1], [-2, -2]]), (7, [[-1, -2], [-1, -2]])])
def test_slopes_belong_to_channels_before_opset_7(load, opset, want):
    graph = "(float[1,2,2] x, float[2] slopes) => (float y) { y = PRelu(x, slopes) }"
    y = eqsat.interpret(load(graph, opset), -np.ones((1, 2, 2), "f"), X[:2])
    assert y[0].tolist() == want


def test_the_default_bounds_of_an_old_clip_are_finite(load):
    module = load("(float[2] x) => (float[2] y) { y = Clip<min = 0.0>(x) }", 9)
    y = eqsat.interpret(module, np.float32([-np.inf, np.inf]))
    assert y.tolist() == [0, np.finfo("f").max]
