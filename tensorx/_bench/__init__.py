"""Micro-benchmarks of tensorx beside NumPy, PyTorch and JAX, or on a GPU CuPy and PyTorch.

`selection` turns the table in `catalog` into cases, `runner` measures them in one `worker`
process a library, and `storage` saves the `results`.
"""
