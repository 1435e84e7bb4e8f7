"""Sparse operations. The positions are made beforehand, so that `jit` can capture the rest."""

from dataclasses import dataclass
from functools import cache

import tensorx as tx
from cases.gradients import Case


@cache
def _patterns(device):
    left, right = [[0, 0, 2, 2, 2], [1, 3, 0, 1, 3]], [[0, 1, 1, 3], [2, 0, 2, 2]]
    pairs = (left, (3, 4)), (right, (4, 3))
    return [tx.SparseTensor(at, [1.0] * len(at[0]), shape, device=device) for at, shape in pairs]


@dataclass
class SparseCase(Case):
    """`a` is a sparse 3x4 matrix, `b` a sparse 4x3 one, and `c` a dense 4x3 one."""

    def __call__(self, left, right, dense):
        a, b = _patterns(dense.device)
        return super().__call__(a.with_values(left), b.with_values(right), dense)


CASES = [
    SparseCase(expression, [(5,), (4,), (4, 3)])
    for expression in (
        "a @ c, c @ a, a @ c[:, 0], c[0] @ a, b.T @ c, c.reshape(2, 2, 3) @ a",
        "(a @ b).to_dense(), (b.T @ a.T).values, (a @ a.T).values",
        "(a + b.T).to_dense(), (a.T - b).values",
        "a[1:].values, a[[2, 0, 2]].to_dense(), b.T[::-1, 1:].values, a[2, 1], a[:, 3].to_dense()",
    )
]
