"""Linear algebra, under the array API standard's names.

Matrices lie in the last two axes, and any before those make a stack. Several results come as a
named tuple with the standard's fields.
"""

from ._ops.factorisations import (
    cholesky,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    inv,
    qr,
    slogdet,
    solve,
    svd,
    svdvals,
)
from ._ops.matrix_functions import matrix_norm, matrix_power, matrix_rank, pinv, trace
from ._ops.norms import vector_norm
from ._ops.products import cross, matmul, outer, tensordot, vecdot
from ._ops.shapes import matrix_transpose
from ._ops.triangles import diagonal
from ._runtime.hints.attributes import explain_module as _explain_module

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

_explain_module(globals())
