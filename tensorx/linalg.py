"""Linear algebra, under the array API standard's names, and some of NumPy's and PyTorch's.

Matrices lie in the last two axes, and any before those make a stack. Several results come as a
named tuple with the standard's fields.
"""

from ._ops.linalg.exponential import matrix_exp
from ._ops.linalg.factorisations import (
    cholesky,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    inv,
    lu_factor,
    qr,
    slogdet,
    svd,
    svdvals,
)
from ._ops.linalg.functions import matrix_norm, matrix_power, matrix_rank, norm, pinv, trace
from ._ops.linalg.least_squares import lstsq
from ._ops.linalg.routines import LinAlgError
from ._ops.linalg.solvers import cholesky_solve, lu_solve, solve, solve_triangular
from ._ops.norms import vector_norm
from ._ops.products import cross, matmul, outer, tensordot, vecdot
from ._ops.shapes import matrix_transpose
from ._ops.triangles import diagonal
from ._runtime.hints.attributes import explain_module as _explain_module

__all__ = [
    "LinAlgError",
    "cholesky",
    "cholesky_solve",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "lu_factor",
    "lu_solve",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

_explain_module(globals())
