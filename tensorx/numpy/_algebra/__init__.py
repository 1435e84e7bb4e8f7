"""Products, `linalg`, `fft` and polynomials."""

from . import einsum, factorisations, fourier, norms, polynomials, products, solvers  # noqa: F401
