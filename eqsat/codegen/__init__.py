"""The native backend: plans fusion, writes kernels as LLVM IR, and runs them."""
