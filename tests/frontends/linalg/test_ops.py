"""The named ops of linalg, and the tensor dialect."""

import itertools
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from linalg_programs import assert_gives, needs_torch_mlir, structured, torch_mlir_opt
from scipy.special import softmax

import eqsat
from programs import ops

TEXT = Path(__file__).with_name("ops.mlir").read_text()
RNG = np.random.default_rng(0)


def integers(*shape):
    return RNG.integers(-3, 4, shape).astype(np.float32)


def updated(x, where, value):
    x = x.copy()
    x[where] = value
    return x


FUNCTIONS = {
    "layout": lambda x: (x.T, np.repeat(x[:, None], 4, 1), x),
    "rotate": lambda x, _: x.transpose(1, 2, 0),
    "reduce": lambda x, s: (s + x.sum(1), s - x.sum(1), np.maximum(s + x.sum(1), x.max(1))),
    "map": lambda x, y: (x - y, abs(x), np.maximum(x, y), softmax(x, 1)),
    "products": lambda x, y, c, i: (c + x @ y.T, c + y @ x.T, c + i @ i, c + i.view("u1") @ c),
    "slices": lambda x, y, at: (
        x[2, 1::2],
        x[at::2, :3],
        updated(x, np.s_[at : at + 2, 1::2], y),
        updated(x, (1, at), x[at, 1]),
        x[at, 1],
    ),
    "shapes": lambda x: (x.reshape(3, 2), np.vstack([x, x]), x, np.full(2, x[1, 1])),
    "padding": lambda x, s: (
        np.pad(x, [(2, 0), (1, 2)], constant_values=s),
        np.vstack([x, np.arange(3)]),
        np.arange(2)[:, None] - np.arange(3),
    ),
    "lookup": lambda table, rows: table[abs(rows), ::-1],
    "attributes": lambda x, y, _, i, n: (x < y, n + i.sum(), x + y, x),
    "elementwise": lambda x, y, _, f: (
        np.maximum(x.T.view("u4"), y.view("u4")).view("i4"),
        np.sin(f),
    ),
}


@cache
def module_in(form):
    return eqsat.parse(torch_mlir_opt(TEXT, form) if form else TEXT)


@pytest.mark.parametrize(
    "form",
    [
        "",
        pytest.param("--mlir-print-op-generic", marks=needs_torch_mlir),
        pytest.param("--mlir-print-debuginfo", marks=needs_torch_mlir),
    ],
)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_form_of_each_op(name, form):
    module = module_in(form)
    module = replace(module, functions=tuple(f for f in module.functions if f.name == name))
    arrays = [
        (integers(*type.shape) if type.rank else np.array(1)).astype(type.dtype.numpy)
        for type in module.entry.body.parameters
    ]
    assert_gives(module, arrays, FUNCTIONS[name](*arrays), native=not form)


@pytest.mark.parametrize(
    ("name", "equation"),
    [
        ("dot", "i,i->"),
        ("matvec", "ij,j->i"),
        ("vecmat", "i,ij->j"),
        ("matmul", "ij,jk->ik"),
        ("matmul_transpose_a", "ji,jk->ik"),
        ("matmul_transpose_b", "ij,kj->ik"),
        ("batch_matvec", "lij,lj->li"),
        ("batch_vecmat", "li,lij->lj"),
        ("batch_matmul", "lij,ljk->lik"),
        ("batch_matmul_transpose_a", "lji,ljk->lik"),
        ("batch_matmul_transpose_b", "lij,lkj->lik"),
        ("batch_reduce_matmul", "lij,ljk->ik"),
        ("mmt4d", "ijlm,kjnm->ikln"),
    ],
)
def test_the_matmul_family_are_dots(name, equation):
    terms = equation.replace("->", ",").split(",")
    x, y, c = arrays = [integers(*(ord(letter) - ord("g") for letter in term)) for term in terms]
    text = structured(f"linalg.{name}", arrays)
    assert [op for op in ops(eqsat.parse(text)) if op != "transpose"] == ["dot", "add"]
    assert_gives(text, arrays, c + np.einsum(equation, x, y))


def test_a_quantized_matmul_subtracts_its_zero_points():
    x, y = integers(2, 3).astype(np.int8), integers(3, 4).astype(np.int8)
    arrays = [x, y, np.int32(-128), np.int32(2), np.zeros((2, 4), np.int32)]
    text = structured("linalg.quantized_matmul", arrays).replace("tensor<i32>", "i32")
    assert_gives(text, arrays, (x - arrays[2]) @ (y - arrays[3]))


@pytest.mark.parametrize(
    ("name", "equation"),
    [
        ("conv_1d_nwc_wcf", "nwc,wcf->nwf"),
        ("conv_2d_nchw_fchw", "nchw,fchw->nfhw"),
        ("conv_2d_nhwc_hwcf", "nhwc,hwcf->nhwf"),
        ("conv_2d_ngchw_fgchw", "ngchw,fgchw->ngfhw"),
        ("conv_2d_nhwgc_gfhwc", "nhwgc,gfhwc->nhwgf"),
        ("depthwise_conv_2d_nchw_chw", "nchw,chw->nchw"),
        ("depthwise_conv_2d_nhwc_hwcm", "nhwc,hwcm->nhwcm"),
        ("pooling_nchw_sum", "nchw,hw->nchw"),
        ("pooling_nhwc_max", "nhwc,hw->nhwc"),
    ],
)
def test_windows_slide_as_their_names_say(name, equation):
    layouts = equation.replace("->", ",").split(",")
    sizes = {"n": 2, "g": 2, "c": 3, "f": 4, "m": 2}
    space = [{"h": 9, "w": 12}, {"h": 2, "w": 3}, {"h": 3, "w": 2}]
    image, kernel, out = arrays = [
        integers(*((sizes | own)[letter] for letter in layout))
        for layout, own in zip(layouts, space, strict=True)
    ]
    letters, want = [letter for letter in "hw" if letter in equation], out.copy()
    for offsets in itertools.product(*(range(space[1][letter]) for letter in letters)):
        at = dict(zip(letters, offsets, strict=True))
        taken = {k: slice(3 * v, 3 * v + 2 * space[2][k], 2) for k, v in at.items()}
        part = image[tuple(taken.get(letter, slice(None)) for letter in layouts[0])]
        weights = kernel[tuple(at.get(letter, slice(None)) for letter in layouts[1])]
        if "conv" in name:
            rest = "".join(letter for letter in layouts[1] if letter not in at)
            part = np.einsum(f"{layouts[0]},{rest}->{layouts[2]}", part, weights)
        want = np.maximum(want, part) if "max" in name else want + part
    vector = f"vector<{len(letters)}xi64>"
    op = f"linalg.{name} {{strides = dense<2> : {vector}, dilations = dense<3> : {vector}}}"
    assert_gives(structured(op, arrays), arrays, want)


def test_functions_of_iree_are_inlined():
    text = """util.func private @scale(%x: f32, %n: i32) -> f32 {
      %0 = math.fpowi %x, %n : f32, i32
      util.return %0 : f32
    }
    util.func public @main(%x: f32, %n: i32) -> f32 {
      %0 = util.call @scale(%x, %n) : (f32, i32) -> f32
      util.return %0 : f32
    }"""
    assert_gives(text, [np.float32(-2), np.int32(-3)], -0.125, native=True)


def test_older_forms_are_read():
    text = """func.func @main(%x: tensor<?xf32>) -> tensor<?x2xf32> {
      %0 = linalg.map ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) (%in: f32) {
        %1 = arith.negf %in : f32
        linalg.yield %1 : f32
      }
      %2 = tensor.expand_shape %0 [[0, 1]] : tensor<?xf32> into tensor<?x2xf32>
      return %2 : tensor<?x2xf32>
    }"""
    x = integers(6)
    assert_gives(eqsat.parse(text, shapes=[(6,)]), [x], -x.reshape(3, 2))


@pytest.mark.parametrize(
    "operands", ["%x to [%low, %high]", "%x to [%low, %high] fastmath<nnan>", "%x, %low, %high"]
)
def test_clampf_has_its_bounds_in_brackets(operands):
    text = f"""func.func @main(%x: f32, %low: f32, %high: f32) -> f32 {{
      %0 = math.clampf {operands} : f32
      return %0 : f32
    }}"""
    for x, want in (-5, 1), (1.5, 1.5), (5, 2):
        assert_gives(text, np.float32([x, 1, 2]), want)


def test_fma_rounds_once_in_f64():
    text = """func.func @main(%x: f64, %y: f64) -> f64 {
      %0 = math.fma %x, %x, %y : f64
      return %0 : f64
    }"""
    assert eqsat.interpret(eqsat.parse(text), *np.float64([1 + 2**-30, -1 - 2**-29])) == 2**-60
