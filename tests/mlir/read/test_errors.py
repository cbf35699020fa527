import random
import re

import pytest
from hypothesis import given

import eqsat
from programs import random_program, seeds

GOOD = """func.func @main(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %0 = stablehlo.add %x, %x : tensor<2x3xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
"""


@pytest.mark.parametrize(
    ("old", "new", "place", "message"),
    [
        ("dims = [1, 0]", "dims = [1, 0", "3:45", "unexpected ':'; expected ',' or ']'"),
        ("%x, %x", "%x %x", "2:25", "unexpected '%x'"),
        ("%x, %x", "%x,, %x", "2:27", "unexpected '%x'"),
        ("%x : tensor<2x3xf32>", "%x : tensor<2x3xf32", "2:37", "this '<' is never closed"),
        ("add %x, %x", "constant dense<+1.0>", "2:27", "'+1.0' is not a value"),
        ("%x, %x", "%x, $x", "2:26", "unexpected character '$'"),
        (GOOD[GOOD.index("  return") :], "", "3:84", "unexpected end of file"),
        ("stablehlo.add", "stablehlo.ad", "2:8", "did you mean 'stablehlo.add'?"),
        ("stablehlo.add", "stablehl.add", "2:8", "did you mean 'stablehlo.add'?"),
        ("stablehlo.add %x, %x", "acme.add ins(%x, %x)", "2:8", "print it in generic form"),
        ("%x, %x", "%x, %y", "2:26", "%y is not defined"),
        ("%1 =", "%0 =", "3:3", "%0 is defined twice"),
        ("%x : tensor<2x3xf32>", "%x : tensor<2x3xi32>", "2:22", "is used as tensor<2x3xi32>"),
        ("add %x, %x", "add %x", "2:8", "takes 2 operands, got 1"),
        ("stablehlo.add", "stablehlo.and", "2:8", "is not defined on f32"),
        ("[1, 0]", "[0, 1]", "3:69", "the result is tensor<2x3xf32>, not tensor<3x2xf32>"),
        ("[1, 0]", "[1, 1]", "3:8", "[1, 1] is not a permutation"),
        (", dims = [1, 0]", "", "3:8", "needs the attribute 'dims'"),
        ("%x, %x", "%x, %x {exact = true}", "2:30", "unsupported attribute 'exact'"),
        ("-> tensor<3x2xf32> {", "-> tensor<6xf32> {", "4:3", "declares (tensor<6xf32>)"),
        ("%x: tensor<2x3", "%x: tensor<?x3", "1:17", "argument 0 (%x) has the dynamic shape"),
        ("%x: tensor<2x3xf32", "%x: tensor<2x3xf33", "1:21", "unknown element type 'f33'"),
        ("%x: tensor<2x3xf32", "%x: tensor<2x3xf\n  32", "1:21", "element type 'f 32'"),
        ("  return %1 : tensor<3x2xf32>\n", "", "1:57", "does not end with a return"),
        ("stablehlo.add %x, %x :", "call @mian(%x) :", "2:13", "did you mean 'main'?"),
        ("stablehlo.add %x, %x :", "call @main(%x) :", "2:13", "recursive calls"),
        ("add %x, %x", "constant dense<[1.0, 2.0]>", "2:27", "the literal has 2"),
        ("add %x, %x", 'constant dense<"0xDEAD">', "2:27", "the literal has 2"),
        ("add %x, %x", "constant dense<[[1, 2], [3, 4], [5, 6]]>", "2:27", "brackets"),
        (GOOD, "", "1:1", "no @main and no public function"),
    ],
)
def test_an_error_names_its_place_and_its_cause(old, new, place, message):
    text = GOOD.replace(old, new)
    with pytest.raises(eqsat.Error) as caught:
        eqsat.parse(text)
    first, source, caret = str(caught.value).split("\n")
    line, column = map(int, place.split(":"))
    assert first.startswith(f"<string>:{place}: error: ") and message in first
    assert (source, caret) == (text.split("\n")[line - 1], " " * (column - 1) + "^")


GENERIC = """func.func @main(%x: tensor<2xf32>, %s: tensor<f32>) {
  %0 = "stablehlo.dot_general"(%x, %x) {dot_dimension_numbers = #stablehlo.dot<
    lhs_batching_dimensions = [0], rhs_batching_dimensions = [0]>
  } : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %1 = "stablehlo.reduce"(%0, %s) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = "stablehlo.add"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
  "func.return"() : () -> ()
}
"""


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("[0], rhs", "[0] rhs", 2),
        ("lhs_batching", "lhs_batching_dimensions = [], lhs_batching", 2),
        ("i64: 0", "i64 0", 5),
        ("%b) : (tensor<f32>", "%b) : (tensor<i32>", 7),
        ("%c : tensor<f32>", "%c : tensor<f64>", 8),
        ("-> ()", "-> tensor<f32>", 10),
    ],
)
def test_mistakes_inside_attributes_and_bodies_are_found(old, new, line):
    eqsat.parse(GENERIC)
    with pytest.raises(eqsat.Error, match=f"^<string>:{line}:"):
        eqsat.parse(GENERIC.replace(old, new))


def test_the_caret_follows_a_cut_in_a_long_line():
    with pytest.raises(eqsat.Error) as caught:
        eqsat.parse(GOOD.replace("%x, %x", "%x," + " " * 5000 + "%y"))
    _, source, caret = str(caught.value).split("\n")
    assert len(source) < 200 and source[caret.index("^") :].startswith("%y")


@pytest.mark.parametrize("depth", [70, 5000])
def test_deep_nesting_is_refused(depth):
    opening, closing = '"stablehlo.if"(%p) ({', "}, { stablehlo.return }) : (tensor<i1>) -> () "
    body = opening * depth + ("stablehlo.return " + closing) * depth
    with pytest.raises(eqsat.Error, match="limit of 64"):
        eqsat.parse(f"func.func @main(%p: tensor<i1>) {{ {body} return }}")


def assert_read_or_refused(text, rng, shapes=None):
    tokens = re.findall(r"[\w.%#@!]+|\s+|.", text)
    at = rng.randrange(len(tokens))
    if rng.random() < 0.5:
        tokens[at : at + rng.choice([0, 1, 1, 3])] = rng.choices(tokens, k=rng.randrange(3))
    else:  # a word of the same sort, which gets past the grammar
        sort = rng.choice([r"\d+$", "%", r"\w+\.\w", r"!|\d+x", r"[a-z_]+$"])
        places = [at for at, token in enumerate(tokens) if re.match(sort, token)] or [at]
        tokens[rng.choice(places)] = tokens[rng.choice(places)]
    try:
        printed = str(eqsat.parse("".join(tokens), shapes=shapes))
    except eqsat.Error as error:
        assert shapes or re.match(r"<string>:\d+:\d+: error: .+\n.*\n *\^$", str(error))
    else:
        again = eqsat.parse(printed)
        assert any(each.body.has_effects for each in again.functions) or str(again) == printed


@given(seeds)
def test_damaged_text_gives_a_program_or_an_error_with_a_place(samples, seed):
    rng = random.Random(seed)
    texts = [*samples["ops"].split("// -----"), str(random_program(seed, steps=6)[0])]
    for text in [*texts, samples["foreign"], samples["tuples"]]:
        assert_read_or_refused(text, rng)
    assert_read_or_refused(samples["dynamic"], rng, shapes=[(2, 3), (3,)])
