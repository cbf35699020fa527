"""Optimizes column_major_layer.mlir, and runs it as native code before and after."""

import timeit
from functools import partial
from pathlib import Path

import numpy as np

import eqsat


def main() -> None:
    module = eqsat.load(Path(__file__).with_name("column_major_layer.mlir"))
    result = eqsat.optimize(module)
    print(result.module)

    generator = np.random.default_rng(0)
    shapes = [(8, 256, 64), (8, 64, 256), (256,), (8, 256, 256)]
    arguments = [generator.standard_normal(shape, np.float32) / 3 for shape in shapes]
    expected = eqsat.interpret(module, *arguments)
    calls = [
        partial(eqsat.compile(program, optimize=False), *arguments)
        for program in (module, result.module)
    ]
    for call in calls:
        np.testing.assert_allclose(call(), expected, rtol=1e-4, atol=1e-5)
    # The two take turns, so that a busy machine slows both alike.
    turns = [[min(timeit.repeat(call, number=1, repeat=5)) for call in calls] for _ in range(10)]
    before, after = np.min(turns, axis=0) * 1e3

    report = result.report
    print(f"{'':16}{'before':>12}{'after':>12}")
    print(f"{'ops':16}{report.ops_before:12}{report.ops_after:12}")
    print(f"{'cost':16}{report.cost_before:12,.0f}{report.cost_after:12,.0f}")
    print(f"{'measured ms':16}{before:12.2f}{after:12.2f}   {before / after:.1f}x as fast")
    print(f"\nSaturation: {report.stop_reason}. Both programs agree with the interpreter.")


if __name__ == "__main__":
    main()
