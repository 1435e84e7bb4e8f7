"""Functions that move or combine elements exactly, on an array of the shape (2, 3, 4)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from support import DTYPES, NUMBERS, ORDERED

import tensorx as tx

INDEX = np.array([[[3, 0, -1], [1, 1, 2], [0, -4, 2]]])
MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


@dataclass
class Case:
    name: str
    call: Callable  # of the function and a tensor
    oracle: Callable | None = None  # or else the same call of NumPy's function
    takes: tuple = DTYPES

    def result(self, x):
        return self.call(getattr(tx, self.name), x)

    def expected(self, array):
        return self.oracle(array) if self.oracle else self.call(getattr(np, self.name), array)


def padded(mode):
    return Case("pad", lambda f, x: f(x, ((0, 5), (7, 1), (2, 9)), mode))


CASES = [
    Case("concat", lambda f, x: f([x, x[:, :1], x[:, :0]], axis=1)),
    Case("concat", lambda f, x: f((x, x[0]), axis=None)),
    Case("stack", lambda f, x: f([x, x[::-1]], axis=-1)),
    Case("hstack", lambda f, x: f([x, x[:, 1:]])),
    Case("hstack", lambda f, x: f([x[0, 0], x[1, 1, 1]])),
    Case("vstack", lambda f, x: f([x[0], x[1, 1]])),
    Case("unstack", lambda f, x: f(x, axis=1), lambda a: tuple(a.swapaxes(0, 1))),
    Case("split", lambda f, x: f(x, 3, 2), lambda a: (a[..., :3], a[..., 3:])),
    Case("split", lambda f, x: f(x, [1, 0, 2], 1), lambda a: tuple(np.split(a, [1, 1], 1))),
    Case("chunk", lambda f, x: f(x, 2, 1), lambda a: (a[:, :2], a[:, 2:])),
    Case("chunk", lambda f, x: f(x, 3, axis=-1), lambda a: (a[..., :2], a[..., 2:])),
    Case("chunk", lambda f, x: f(x, 5), lambda a: (a[:1], a[1:])),
    Case("chunk", lambda f, x: f(x[:, :0], 2, 1), lambda a: (a[:, :0], a[:, :0])),
    Case("roll", lambda f, x: f(x, 5)),
    Case("roll", lambda f, x: f(x, (1, -7, 2), axis=(0, 2, 2))),
    Case("tile", lambda f, x: f(x, (2, 1, 3, 2))),
    Case("tile", lambda f, x: f(x, (0, 1))),
    Case("repeat", lambda f, x: f(x, 2)),
    Case("repeat", lambda f, x: f(x, 3, axis=1)),
    Case("repeat", lambda f, x: f(x, [0, 3, 1, 0], axis=-1)),
    Case("diff", lambda f, x: f(x, n=2, axis=2)),
    Case("diff", lambda f, x: f(x, 2)),
    Case("diff", lambda f, x: f(x, axis=0, prepend=x[1:], append=x)),
    Case("diagonal", lambda f, x: f(x, 1, 0, 2)),
    Case("diagonal", lambda f, x: f(x, -1), lambda a: a.diagonal(-1, 1, 2)),
    Case("permute", lambda f, x: f(x, (2, 0, 1)), lambda a: a.transpose(2, 0, 1)),
    *map(padded, MODES),
    Case("pad", lambda f, x: f(x, 1, constant_values=(1, 0))),
    Case("take", lambda f, x: f(x, [[5, -1], [0, 5]])),
    Case("take", lambda f, x: f(x, [2, 0, -2, 2], axis=1)),
    Case("take_along_axis", lambda f, x: f(x, INDEX, axis=2)),
    Case(
        "gather",
        lambda f, x: f(x, 2, INDEX[:, :2]),
        lambda a: np.take_along_axis(a[:1, :2], INDEX[:, :2], 2),
    ),
    Case(
        "masked_fill",
        lambda f, x: f(x, [True, False, False, True], 1),
        lambda a: np.where([1, 0, 0, 1], a.dtype.type(1), a),
    ),
    Case("nonzero", lambda f, x: f(x)),
    Case("outer", lambda f, x: f(x[0, 0], x[1, :, 1])),
    Case(
        "tensordot",
        lambda f, x: f(x, x[:, :2], axes=((0, 2), (1, 2))),
        takes=("int32", "float32", "complex128"),
    ),
    Case("vecdot", lambda f, x: f(x, x[0], axis=-2), takes=("int8", "float64", "complex64")),
    Case("fma", lambda f, x: f(x, x[0], x[::-1]), lambda a: a * a[0] + a[::-1], NUMBERS),
    Case(
        "sat01",
        lambda f, x: f(x),
        lambda a: np.minimum(np.maximum(a, 0), 1).astype(a.dtype),
        ORDERED[1:],
    ),
]
