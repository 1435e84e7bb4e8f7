"""Differentiable expressions of the numerical functions, as in cases.gradients."""

from . import fourier, matrices, sparse, special, statistics

CASES = fourier.CASES + matrices.CASES + sparse.CASES + special.CASES + statistics.CASES
