"""Sparse operations. The positions are made beforehand, so that `jit` can capture the rest."""

from dataclasses import dataclass

import tensorx as tx

from cases.gradients import Case

_LEFT = tx.SparseTensor([[0, 0, 2, 2, 2], [1, 3, 0, 1, 3]], [1.0] * 5, (3, 4), device="cpu")
_RIGHT = tx.SparseTensor([[0, 1, 1, 3], [2, 0, 2, 2]], [1.0] * 4, (4, 3), device="cpu")


@dataclass
class SparseCase(Case):
    """`a` is a sparse 3x4 matrix, `b` a sparse 4x3 one, and `c` a dense 4x3 one."""

    def __call__(self, left, right, dense):
        a, b = (x.to(dense.device).with_values(v) for x, v in ((_LEFT, left), (_RIGHT, right)))
        return super().__call__(a, b, dense)


CASES = [
    SparseCase(expression, [(5,), (4,), (4, 3)])
    for expression in (
        "a @ c, c @ a, a @ c[:, 0], c[0] @ a, b.T @ c, c.reshape(2, 2, 3) @ a",
        "(a @ b).to_dense(), (b.T @ a.T).values, (a @ a.T).values",
        "(a + b.T).to_dense(), (a.T - b).values",
        "a[1:].values, a[[2, 0, 2]].to_dense(), b.T[::-1, 1:].values, a[2, 1], a[:, 3].to_dense()",
    )
]
