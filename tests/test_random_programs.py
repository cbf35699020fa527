"""Every path through eqsat gives the same bits."""

from hypothesis import example, given, strategies

import eqsat
from programs import assert_identical, random_program, seeds


@example(44149, (1, 1, 2, 2, 3, 3, 4))  # a general window over a constant
@given(seeds, strategies.sampled_from([(1, 1, 2, 2, 3, 3, 4), (1, 2, 5, 8, 17, 32)]))
def test_the_interpreter_the_text_the_optimizer_and_native_code_agree(seed, extents):
    module, arguments = random_program(seed, extents=extents)
    want = eqsat.interpret(module, *arguments)
    optimized = eqsat.optimize(module, limits=eqsat.Limits(nodes=3000)).module
    for program in (module, optimized):
        reread = eqsat.parse(str(program))
        assert str(reread) == str(program)
        assert_identical(eqsat.interpret(reread, *arguments), want)
        assert_identical(eqsat.compile(program, optimize=False)(*arguments), want)
