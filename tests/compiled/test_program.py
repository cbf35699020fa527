"""Programs of open sizes, and arguments by name."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from dense_layer import MLIR, WEIGHT, assert_computes_the_layer, feeds, layer, onnx_model

import eqsat
from eqsat.compiled import program as programs

F32 = np.dtype(np.float32)


@pytest.fixture(params=["mlir path", "mlir bytes", "onnx path", "onnx model", "function"])
def source(request, tmp_path):
    if request.param == "function":
        return layer
    if request.param == "onnx model":
        return onnx_model()
    data = MLIR.encode() if "mlir" in request.param else onnx_model().SerializeToString()
    (tmp_path / "model").write_bytes(data)
    return data if "bytes" in request.param else tmp_path / "model"


def test_each_size_is_built_once_and_shares_the_packed_weights(source, work, tmp_path):
    program = eqsat.compile(source)
    (tmp_path / "model").unlink(missing_ok=True)
    for rows in (16, 24, 16):
        assert_computes_the_layer(program, rows)
    assert work == {"optimized": 2, "compiled": 2}
    (first,), (second,) = (program.specialized(*feeds(n).values())._constants for n in (16, 24))
    assert first is second and first.shape != WEIGHT.shape


@pytest.mark.parametrize("make", [MLIR.encode, onnx_model])
def test_weights_are_hashed_for_the_first_size_only(make, monkeypatch):
    program, sha256, sizes = eqsat.compile(make()), hashlib.sha256, []
    program(**feeds(16))
    monkeypatch.setattr(hashlib, "sha256", lambda x=b"": sizes.append(len(x)) or sha256(x))
    program(**feeds(17))
    assert sizes and WEIGHT.nbytes not in sizes


def test_onnx_weights_in_constant_nodes_are_taken_out_too(monkeypatch):
    model = onnx_model()
    import onnx

    weight = model.graph.initializer.pop()
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=weight))
    monkeypatch.setattr("eqsat.frontends.onnx._MOST_BYTES_OF_NODES", 1000)
    program = eqsat.compile(model)
    assert len(program._template.document.content) < 1000
    assert_computes_the_layer(program, 3)


def test_only_the_most_recent_sizes_are_kept(monkeypatch, work):
    monkeypatch.setattr(programs, "MOST_SPECIALIZATIONS", 2)
    program = eqsat.compile(np.negative, optimize=False)
    for size in (1, 2, 1, 3, 1, 2):
        assert program(np.ones(size)).tolist() == [-1] * size
    assert work["compiled"] == 4


def test_threads_may_ask_for_new_sizes_at_once(work):
    program = eqsat.compile(lambda x: x.sum(), optimize=False)
    sizes = [2, 3, 4] * 8
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda size: program(np.ones(size)), sizes)) == sizes
    assert work["compiled"] == 3


def test_inputs_and_outputs_are_as_declared():
    assert eqsat.compile(MLIR.encode()).inputs == (
        ("x", (None, 128), F32),
        ("shift", (None, 96), F32),
    )
    fixed = eqsat.compile(eqsat.trace(layer, *feeds(2).values()), optimize=False)
    assert fixed.inputs == (("x", (2, 128), F32), ("shift", (2, 96), F32))
    assert fixed.outputs == (("result0", (2, 96), F32),)
    assert eqsat.compile(layer).inputs == (("x", None, None), ("shift", None, None))
    assert eqsat.compile(onnx_model()).outputs == (("y", ("batch", 96), F32),)


def test_jax_gives_names_to_arguments_results_and_sizes():
    text = """func.func @main(%arg0: tensor<?x?xf32> {jax.arg_info = "p['w']"})
          -> (tensor<?x?xf32> {jax.result_info = "loss"}) {
        %true = stablehlo.constant dense<true> : tensor<i1>
        stablehlo.custom_call @shape_assertion(%true) {error_message =
          "polymorphic shapes specifications: args[0].shape = (b, max(b, 2)). Obtained"}
          : (tensor<i1>) -> ()
        return %arg0 : tensor<?x?xf32>
    }"""
    program = eqsat.compile(text.encode(), optimize=False)
    assert program.inputs == (("p['w']", ("b", "max(b, 2)"), F32),)
    assert program.outputs[0].name == "loss"
    assert program(**{"p['w']": np.ones((3, 3), "f")}).sum() == 9


def test_a_named_location_names_an_argument():
    module = eqsat.parse("""
        func.func @main(%arg0: tensor<f32> loc("x"), %arg1: tensor<f32> loc("y"))
        -> tensor<f32> { return %arg1 : tensor<f32> loc("z") }""")
    assert eqsat.compile(module, optimize=False)(y=2.0, x=1.0) == 2


@pytest.mark.parametrize("is_open", [False, True])
def test_wrong_names_are_explained(is_open):
    source = MLIR.encode() if is_open else eqsat.parse(MLIR, shapes=[(2, 128), (2, 96)])
    program, (x, shift) = eqsat.compile(source, optimize=False), feeds(2).values()
    np.testing.assert_array_equal(program(x, shift=shift), program(shift=shift, x=x))
    for arguments, named, message in [
        ((x,), {"shifts": shift}, "no input named 'shifts'; did you mean 'shift'"),
        ((x,), {"x": x}, "'x' is given both by position and by name"),
        ((), {"x": x}, "takes 2 arguments, got 1; missing: shift"),
        ((x, shift, x), {}, "takes 2 arguments, got 3"),
        ((x.astype("d"), shift), {}, "must be float32"),
        ((shift, shift), {}, "must .* shape"),
    ]:
        with pytest.raises(eqsat.Error, match=message):
            program(*arguments, **named)


def test_a_named_size_must_agree():
    with pytest.raises(eqsat.Error, match="batch is 2 in 'x' but 1 in 'shift'"):
        eqsat.compile(onnx_model())(feeds(2)["x"], feeds(1)["shift"])


@pytest.mark.parametrize("is_open", [False, True])
def test_an_input_may_be_called_out_or_self(is_open):
    def function(self, out):
        return self - out

    a, b, result = np.full(2, 5.0), np.ones(2), np.empty(2)
    program = eqsat.compile(function if is_open else eqsat.trace(function, a, b), optimize=False)
    assert program(self=a, out=b).tolist() == program(a, out=b).tolist() == [4, 4]
    assert program(a, b, out=result) is result and b.tolist() == [1, 1]


def test_a_function_takes_keywords_defaults_numbers_and_containers():
    def function(p, scale=2, *, shift=0):
        return p["a"] * scale + p["b"][0] + shift

    program, x = eqsat.compile(function, optimize=False), np.float32([1, 2])
    for arguments, named in [((), {}), ((3,), {}), ((4,), {}), ((), {"shift": np.float64(1)})]:
        got, want = (f({"a": x, "b": [x]}, *arguments, **named) for f in (program, function))
        np.testing.assert_array_equal(got, want, strict=True)
    with pytest.raises(eqsat.Error, match="cannot take these arguments"):
        program()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (3, {}, "expected a module, a path"),
        ("missing.onnx", {}, "cannot read missing.onnx"),
        (MLIR, {}, "eqsat.parse"),
        (b"\x08\x07\x3a\x7f", {}, "damaged or cut off"),
        (layer, {"cost": "fast"}, "unknown cost model"),
        (layer, {"threads": 0}, "threads must be"),
        (layer, {"cache": "no"}, "True or False for cache"),
    ],
    ids=range(7),
)
def test_bad_sources_and_options_are_refused_at_once(source, options, message):
    with pytest.raises(eqsat.Error, match=message):
        eqsat.compile(source, **options)
