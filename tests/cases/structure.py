"""Views and creation, as (name, arguments, NumPy's result)."""

import numpy as np

# Of an array of the shape (2, 1, 3, 4).
VIEWS = [
    ("reshape", [(2, 3, -1, 1)], lambda a: a.reshape(2, 3, 4, 1)),
    ("flatten", [], np.ravel),
    ("flatten", [1, -2], lambda a: a.reshape(2, 3, 4)),
    ("permute_dims", [(3, 0, -2, 1)], lambda a: a.transpose(3, 0, 2, 1)),
    ("transpose", [0, -1], lambda a: a.swapaxes(0, 3)),
    ("transpose", [(3, 0, -2, 1)], lambda a: a.transpose(3, 0, 2, 1)),
    ("transpose", [], np.transpose),
    ("swapaxes", [-1, 0], lambda a: a.swapaxes(0, 3)),
    ("matrix_transpose", [], np.matrix_transpose),
    ("moveaxis", [0, -1], lambda a: np.moveaxis(a, 0, -1)),
    ("moveaxis", [(-1, 0), (2, 1)], lambda a: np.moveaxis(a, (-1, 0), (2, 1))),
    ("expand_dims", [-1], lambda a: a[..., None]),
    ("expand_dims", [(0, -2)], lambda a: np.expand_dims(a, (0, -2))),
    ("expand_dims", [range(2)], lambda a: a[None, None]),
    ("squeeze", [1], np.squeeze),
    ("squeeze", [None], np.squeeze),
    ("squeeze", [], np.squeeze),
    ("flip", [], np.flip),
    ("flip", [(0, -1)], lambda a: np.flip(a, (0, -1))),
    ("broadcast_to", [(2, 2, 5, 3, 4)], lambda a: np.broadcast_to(a, (2, 2, 5, 3, 4))),
    *(("tril", [k], lambda a, k=k: np.tril(a, k)) for k in (-5, -1, 0, 2, 9)),
    *(("triu", [k], lambda a, k=k: np.triu(a, k)) for k in (-5, -1, 0, 2, 9)),
    ("zeros_like", [], np.zeros_like),
    ("ones_like", [], np.ones_like),
    ("full_like", [3], lambda a: np.full_like(a, 3)),
    ("tensor", [], np.copy),
    ("asarray", [], np.copy),
]

# The same for what is only a method.
METHODS = [
    ("ravel", [], np.ravel),
    ("permute", [np.array([3, 0, 2, 1])], lambda a: a.transpose(3, 0, 2, 1)),
    ("unsqueeze", [2], lambda a: a[:, :, None]),
    ("expand", [-1, 5, 3, -1], lambda a: a.repeat(5, 1)),
    ("view", [2, 3, 2, 2], lambda a: a.reshape(2, 3, 2, 2)),
    ("copy", [], np.copy),
    ("contiguous", [], np.copy),
    ("to", ["cpu", "complex128"], lambda a: a.astype(complex)),
    ("new_zeros", [2, 3], lambda a: np.zeros((2, 3), a.dtype)),
    ("new_ones", [(2, 3)], lambda a: np.ones((2, 3), a.dtype)),
    ("fill_", [1], np.ones_like),
    ("zero_", [], np.zeros_like),
    ("copy_", [np.array([1.5, 0, 2, 7])], lambda a: np.full(a.shape, [1.5, 0, 2, 7], a.dtype)),
]

# Each is also given every dtype.
CREATION = [
    ("zeros", [(2, 3)], np.zeros((2, 3))),
    ("zeros", [()], np.zeros(())),
    ("ones", [70], np.ones(70)),
    ("ones", [range(3)], np.ones((0, 1, 2))),
    ("empty", [(0, 3)], np.empty((0, 3))),
    ("empty_like", [[[], []]], np.empty((2, 0))),
    ("full", [(2, 3), 7], np.full((2, 3), 7)),
    ("eye", [3], np.eye(3)),
    ("eye", [2, 5], np.eye(2, 5)),
    ("arange", [100], np.arange(100)),
    ("arange", [90, 3, -7], np.arange(90, 3, -7)),
    ("arange", [5, 2], np.arange(0)),
    ("linspace", [0, 64, 33], np.linspace(0, 64, 33)),
    ("linspace", [3, 9, 1], np.array([3])),
    ("linspace", [3, 9, 0], np.arange(0)),
    ("logspace", [0, 2, 3], np.array([1, 10, 100])),
    ("from_function", [lambda i, j: 10 * i + j, (2, 3)], np.array([[0, 1, 2], [10, 11, 12]])),
]
