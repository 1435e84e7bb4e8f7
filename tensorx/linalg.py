"""Linear algebra, under the array API standard's names."""

from ._ops.norms import vector_norm
from ._ops.products import matmul
from ._ops.shapes import matrix_transpose

__all__ = ["matmul", "matrix_transpose", "vector_norm"]
