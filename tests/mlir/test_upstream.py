"""The reader and the printer against MLIR's own, which come with jaxlib."""

import pytest
from hypothesis import given

import eqsat
from programs import assert_identical, random_program, seeds

ir = pytest.importorskip("jaxlib.mlir.ir")


@given(seeds)
def test_upstream_verifies_our_text_and_we_read_both_of_its_forms(seed):
    from jaxlib.mlir._mlir_libs import _jax_mlir_ext
    from jaxlib.mlir.dialects import chlo, stablehlo

    registry, context = ir.DialectRegistry(), ir.Context()
    _jax_mlir_ext.register_dialects(registry)
    context.append_dialect_registry(registry)
    stablehlo.register_dialect(context)
    chlo.register_dialect(context)

    module, arguments = random_program(seed)
    upstream = ir.Module.parse(str(module), context).operation
    for generic in (False, True):
        again = eqsat.parse(upstream.get_asm(print_generic_op_form=generic, enable_debug_info=True))
        assert_identical(eqsat.interpret(again, *arguments), eqsat.interpret(module, *arguments))
