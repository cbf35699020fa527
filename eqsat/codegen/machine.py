"""The nominal machine that the backend tiles for and that the time estimate describes.

The figures are fixed rather than measured, so that every machine chooses the same program. What
does follow the processor, such as its vector width, is in `eqsat.runtime.target`.
"""

from eqsat.ir.types import DType

# Caches.
CACHE_LINE = 64
CACHE_BYTES = 1 << 20  # the share of a tensor that is assumed to be in cache
PREFETCHED_TENSOR_BYTES = 1 << 22  # a streamed input this large is prefetched in software
PREFETCH_DISTANCE_BYTES = 2048

# Tiling across kernels: see schedule/bands.py.
BAND_TENSOR_BYTES = 1 << 16  # the smallest tensor that is worth tiling
BAND_BLOCK_BYTES = 1 << 14  # the preferred block, which fits the L1 cache
BAND_LARGEST_BLOCK_BYTES = 1 << 19
# Pairs of GEMMs that run on a few rows at a time: see schedule/chains.py.
CHAIN_ROWS = 256  # the fewest in all, so that threads can share them
CHAIN_THIN = 256  # the most columns before and after the wide matrix
CHAIN_WIDENING = 4
CHAIN_ROWS_AT_ONCE = 48

# GEMM blocking: see kernels/gemm/blocking.py.
GEMM_INTEGERS = (DType.i8, DType.ui8, DType.i16)  # what a GEMM in i32 takes, narrowest first
GEMM_TILE_ROWS = 6  # rows of a register tile
GEMM_BLOCK_ROWS = 576  # rows of A for each time that B is packed
GEMM_BLOCK_ROW_BYTES = 512
GEMM_BLOCK_DEPTH = 128
GEMM_PANEL_BYTES = 16384  # half of a small L1 cache
GEMM_FEW_ROWS = 64  # up to these, a low last strip is a notable share of the time
GEMM_STREAMED_BYTES = 1 << 18  # packed weights of this size are prefetched in software
# With this many rows, a block of B in the L2 cache costs less than another pass over C.
GEMM_TALL_ROWS = 256
GEMM_TALL_DEPTH = 512
GEMM_TALL_ROW_BYTES = 256
# With so few rows, B is not worth packing. It is streamed, a few long rows at a time.
GEMM_SKINNY_ROWS = 2 * GEMM_TILE_ROWS
GEMM_SKINNY_DEPTH = 8  # more rows than the L1 cache has ways may evict each other
GEMM_SKINNY_ROW_BYTES = 16384
# With so few, large weights are streamed in that way too: several streams are faster than one.
GEMV_ROWS = 3
GEMV_STREAMED_BYTES = 1 << 19
# With a shorter sum, mirroring an element of A Aᵀ costs as much as computing it.
GRAM_DEPTH = 32

# Fourier transforms: see kernels/fourier/.
FFT_LONGEST = 4096  # a vector of such transforms fits the L2 cache
FFT_BLOCK_BYTES = 1 << 15  # what is transformed pass by pass, in the L1 cache
FFT_ROW_BYTES = 4 * CACHE_LINE  # read at once from each row, in a transform of columns
FFT_GROUP_BYTES = 1 << 18  # the most that those columns take together

LANES = 8  # 32-bit elements in a nominal 256-bit vector

# Times, in nanoseconds on one core. cost/op_times.py has those of the math functions.
PER_CACHED_BYTE = 0.025
PER_UNCACHED_BYTE = 0.06
SIMPLE_OP = 0.02  # for each 32-bit element, like the next two
GEMM_FMA = 0.022
LOOP_FMA = 0.03  # a multiply-add outside the GEMM kernel
SCALAR_OP = 2.0
LIBRARY_CALL = 8.0
STRIDED_ACCESS = 0.5
STRIDED_STORE = 2 * STRIDED_ACCESS
HORIZONTAL_SUM = 1.0  # adding up the lanes of a vector
KERNEL_CALL = 5.0
FORK_JOIN = 2000.0  # handing a kernel to the thread pool, and waiting for its last task
SHORTEST_TASK = 3000.0  # handing a task to a spinning thread takes a few hundred
