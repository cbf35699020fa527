"""A large float dot with its fused neighbours in, a blocked GEMM out. Start with `kernel.py`."""
