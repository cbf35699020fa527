import re

import pytest

import eqsat


@pytest.fixture(scope="module")
def optimized(samples):
    return str(eqsat.optimize(eqsat.parse(samples["foreign"])).module)


def test_unmodelled_ops_keep_their_order_while_the_rest_is_optimized(optimized):
    main = optimized[optimized.index("@main") :]
    names = """all_reduce all_reduce custom_call sharding_constraint sharding_group
    manual_computation manual_computation named_computation
    mhlo.sharding uniform_quantize __elided__ acme.mix func.call rng .infeed
    .outfeed after_all"""
    assert re.findall("|".join(map(re.escape, names.split())), main) == names.split()
    assert "transpose" not in optimized


def test_their_text_is_unchanged_but_for_names_comments_and_locations(optimized):
    assert '{backend_config = "// loc(%x)", called_computations = [@callback],' in optimized
    assert 'out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"}' in optimized
    assert "captured" not in optimized and 'loc("add")' not in optimized
    assert optimized.count("stablehlo.add %in2, %arg1 : !s") == 2


def test_what_they_refer_to_stays_and_nothing_else(optimized):
    kept = "#config =", "!q =", "sdy.mesh @mesh", "private @callback", "private @leaf", "small:"
    assert [text for text in (*kept, "private @external") if text not in optimized] == []
    assert [text for text in ("unused", "dropped", "@total") if text in optimized] == []


def test_the_output_reads_back_unchanged(optimized):
    assert str(eqsat.optimize(eqsat.parse(optimized)).module) == optimized


CALL = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.custom_call @solve(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}"""


@pytest.mark.parametrize("run", [eqsat.compile, eqsat.interpret])
def test_running_is_refused_with_the_op_and_its_line(run):
    with pytest.raises(eqsat.Error, match=r":2:8: error: cannot run stablehlo.custom_call @solve"):
        run(eqsat.parse(CALL))


def test_a_body_that_captures_an_argument_passes_through():
    module = eqsat.parse("""
    func.func @main(%x: tensor<2xf32>, %s: tensor<f32>) -> tensor<f32> {
      %0 = stablehlo.reduce(%x init: %s) across dimensions = [0]
           : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
       reducer(%a: tensor<f32>, %b: tensor<f32>) {
        %1 = stablehlo.add %a, %s : tensor<f32>
        stablehlo.return %1 : tensor<f32>
      }
      return %0 : tensor<f32>
    }""")
    assert module.entry.body.has_effects and "stablehlo.add %in0, %arg1" in str(module)


def test_regions_of_several_blocks_and_globals_pass_through():
    text = """ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
    func.func @main(%x: tensor<f32>) {
      "acme.run"() ({
        "cf.br"(%x)[^next] : (tensor<f32>) -> ()
      ^next(%y: tensor<f32>):
        "acme.end"(%y) {when = affine_set<(d0) : (d0 - 1 >= 0)>} : (tensor<f32>) -> ()
      }) : () -> ()
      return
    }"""
    printed = str(eqsat.parse(text))
    for part in (text.split("\n")[0], '"cf.br"(%arg0)[^next]', "^next(%in0:", '"acme.end"(%in0)'):
        assert part in printed
