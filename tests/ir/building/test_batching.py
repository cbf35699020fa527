import numpy as np
import pytest
from hypothesis import given

import eqsat
from eqsat.ir.building.batching import inline_batched
from programs import assert_identical, build, random_program, seeds

BATCH = (2, 3)


@given(seeds)
def test_a_batched_program_gives_each_instance_its_own_result(seed):
    module, arguments = random_program(seed, odd=False)
    body = module.entry.body
    batched = build(
        lambda builder, *values: inline_batched(builder, body, values, BATCH),
        *(type.with_shape(BATCH + type.shape) for type in body.parameters),
    )
    stacks = [np.zeros(BATCH + each.shape, each.dtype) for each in arguments]
    for stack, argument in zip(stacks, arguments, strict=True):
        stack[1, 0] = argument
    results = eqsat.interpret(batched, *stacks)
    results = results if isinstance(results, tuple) else (results,)
    assert_identical(tuple(r[1, 0, ...] for r in results), eqsat.interpret(module, *arguments))


DOUBLE_UNTIL_100 = """
func.func private @grow(%x: tensor<i32>) -> tensor<i32> {
  %limit = stablehlo.constant dense<100> : tensor<i32>
  %r = stablehlo.while(%v = %x) : tensor<i32>
  cond {
    %small = stablehlo.compare LT, %v, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %small : tensor<i1>
  } do {
    %twice = stablehlo.add %v, %v : tensor<i32>
    stablehlo.return %twice : tensor<i32>
  }
  return %r : tensor<i32>
}
func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
  %r = enzyme.batch @grow(%x) {batch_shape = array<i64: 3>} : (tensor<3xi32>) -> tensor<3xi32>
  return %r : tensor<3xi32>
}
"""


def test_each_instance_of_a_loop_stops_on_its_own():
    function = eqsat.compile(eqsat.parse(DOUBLE_UNTIL_100))
    assert function(np.int32([1, 60, 500])).tolist() == [128, 120, 500]


def test_a_batch_shape_must_lead_the_operands():
    with pytest.raises(eqsat.Error, match=r"in batches of \[4\], got \(tensor<3xi32>\)"):
        eqsat.parse(DOUBLE_UNTIL_100.replace("i64: 3", "i64: 4"))
