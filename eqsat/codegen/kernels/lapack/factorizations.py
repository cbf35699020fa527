"""Cholesky, LU and Householder QR in place, panel by panel."""

from __future__ import annotations

import math

from eqsat.codegen.kernels.lapack.calls import LapackFrame, at_most
from eqsat.codegen.kernels.lapack.panels import Panel, panel_at, share_panels
from eqsat.codegen.llvm.assembler import INDEX, Cell
from eqsat.codegen.llvm.values import Value, constant
from eqsat.codegen.math.formats import convert
from eqsat.codegen.nests.frame import Job, Launch
from eqsat.codegen.nests.loops import ceil_div
from eqsat.ir.types import DType, parts_of


def _panel_width(frame: LapackFrame) -> int:
    """Wide panels make efficient GEMMs, and narrow ones steps for all threads."""
    return next((width for width in (192, 128, 96, 64) if frame.columns >= 12 * width), 32)


def cholesky(job: Job) -> list[Launch]:
    """a = Uᴴ U, by panels of rows. Row-major, that U is the lower factor."""
    frame = LapackFrame(job)
    n = frame.index(frame.rows)

    def update(matrix: Value, earlier: Panel, panel: Panel) -> None:
        a = frame.result(0, matrix)
        above, sizes = (
            a.at(earlier.start, panel.start),
            (panel.width, n - panel.start, earlier.width),
        )
        rows = a.at(panel.start, panel.start)
        frame.lapack("gemm", frame.adjoint, "N", *sizes, -1.0, above, above, 1.0, rows)

    def factorize(matrix: Value, panel: Panel) -> None:
        a = frame.result(0, matrix)
        corner, right = a.at(panel.start, panel.start), a.at(panel.start, panel.end)
        frame.lapack("potrf", "U", panel.width, corner, frame.status)
        with frame.when(~frame.status.load().equals(0)):
            corner.start.store(constant(frame, frame.dtype, math.nan))
        sizes = panel.width, n - panel.end
        frame.lapack("trsm", "L", "U", frame.adjoint, "N", *sizes, 1.0, corner, right)
        frame.lapack("laset", "L", n - panel.start - 1, panel.width, 0.0, 0.0, corner.at(1, 0))
        with frame.when(panel.end.equals(n)):
            is_definite = Cell(constant(frame, DType.i1, True))
            with frame.loop(0, n) as i:
                is_definite.set(is_definite.get() & (a.address(i, i).load() > 0))
            with frame.when(~is_definite.get()):
                frame.lapack("laset", "A", n, n, math.nan, math.nan, a)

    tasks = share_panels(job, frame, _panel_width(frame), update, factorize)
    return [frame.launch("cholesky", tasks)]


_PIVOTS, _PERMUTATION, _LAPACK_PIVOTS = 2, 3, 4  # the last count from 1


def lu(job: Job) -> list[Launch]:
    frame = LapackFrame(job)
    m, width = frame.index(frame.rows), _panel_width(frame)

    def update(matrix: Value, earlier: Panel, panel: Panel) -> None:
        a, pivots = frame.result(0, matrix), frame.result(_LAPACK_PIVOTS, matrix)
        corner, top = a.at(earlier.start, earlier.start), a.at(earlier.start, panel.start)
        swaps = earlier.start + 1, earlier.end, pivots.start, 1
        frame.lapack("laswp", panel.width, a.at(0, panel.start), *swaps)
        frame.lapack("trsm", "L", "L", "N", "U", earlier.width, panel.width, 1.0, corner, top)
        left, rest = a.at(earlier.end, earlier.start), a.at(earlier.end, panel.start)
        sizes = m - earlier.end, panel.width, earlier.width
        frame.lapack("gemm", "N", "N", *sizes, -1.0, left, top, 1.0, rest)

    def factorize(matrix: Value, panel: Panel) -> None:
        corner = frame.result(0, matrix).at(panel.start, panel.start)
        pivots, rows = frame.result(_LAPACK_PIVOTS, matrix).address(panel.start), m - panel.start
        frame.lapack("getrf", rows, panel.width, corner, pivots, frame.status)
        with frame.loop(0, at_most(panel.width, rows)) as i:
            # The search for the largest of a column of NaNs may give anything.
            within = at_most(convert((pivots + i).load(), INDEX) - 1, rows - 1)
            (pivots + i).store(convert(within + panel.start + 1, DType.i32))

    tasks = share_panels(job, frame, width, update, factorize)
    return [frame.launch("lu", tasks), _finish_lu(job, width)]


def _finish_lu(job: Job, width: int) -> Launch:
    """Swaps the rows of each panel as later ones did, and writes the pivots and the permutation."""
    frame = LapackFrame(job)
    k = min(frame.rows, frame.columns)
    panels = ceil_div(k, width)
    with frame.each_piece(panels) as (matrix, number):
        panel, swaps = panel_at(number, width, k), frame.result(_LAPACK_PIVOTS, matrix).start
        with frame.when(panel.end < k):
            columns = frame.result(0, matrix).at(0, panel.start)
            frame.lapack("laswp", panel.width, columns, panel.end + 1, k, swaps, 1)
        with frame.when(panel.end.equals(k)):
            pivots, order = (frame.result(part, matrix).start for part in (_PIVOTS, _PERMUTATION))
            with frame.loop(0, frame.rows) as i:
                (order + i).store(convert(i, DType.i32))
            with frame.loop(0, k) as i:
                pivot = (swaps + i).load() - 1
                (pivots + i).store(pivot)
                here, there = order + i, order + convert(pivot, INDEX)
                moved = here.load()
                here.store(there.load())
                there.store(moved)
    return frame.launch("pivots", frame.tasks_for(frame.count * panels))


_SCALES, _BLOCKS = 2, 3


def householder(job: Job) -> list[Launch]:
    frame = LapackFrame(job)
    m, work = frame.index(frame.rows), frame.scratch
    block = parts_of(job.root.type)[_BLOCKS].shape[-1] // frame.parts
    width = block if frame.columns <= 8 * block else ceil_div(_panel_width(frame), block) * block

    def update(matrix: Value, earlier: Panel, panel: Panel) -> None:
        a, t = frame.result(0, matrix), frame.result(_BLOCKS, matrix).at(0, earlier.start)
        v, c = a.at(earlier.start, earlier.start), a.at(earlier.start, panel.start)
        sizes = m - earlier.start, panel.width, earlier.width, at_most(earlier.width, block)
        frame.lapack("gemqrt", "L", frame.adjoint, *sizes, v, t, c, work, frame.status)

    def factorize(matrix: Value, panel: Panel) -> None:
        corner, rows = frame.result(0, matrix).at(panel.start, panel.start), m - panel.start
        t, count = frame.result(_BLOCKS, matrix).at(0, panel.start), at_most(panel.width, rows)
        sizes = rows, panel.width, at_most(count, block)
        frame.lapack("geqrt", *sizes, corner, t, work, frame.status)
        with frame.loop(0, count) as i:
            scale = t.address(i % block, i).load(frame.parts)
            frame.result(_SCALES, matrix).address(panel.start + i).store(scale)

    tasks = share_panels(job, frame, width, update, factorize)
    return [frame.launch("householder", tasks, block * width * frame.parts * frame.dtype.bytes)]
