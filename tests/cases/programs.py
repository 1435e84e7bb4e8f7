"""Every table's cases as functions of arrays, for the tests of the transforms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from support import sample

import tensorx as tx
from cases import arranging, elementwise, gradients, numerical, reductions, structure


class Program(NamedTuple):
    name: str
    function: Callable
    shapes: list
    dtype: str
    domain: tuple = (-2, 2)

    def arrays(self, example=0):
        return [
            sample(self.dtype, shape, self.domain, 10 * example + place)
            for place, shape in enumerate(self.shapes)
        ]

    def results(self, *operands):
        return [x for x in tx.tree.leaves(self.function(*operands)) if isinstance(x, tx.Tensor)]

    @property
    def draws(self):
        return "manual_seed" in self.name

    @property
    def is_mappable(self):
        """Whether the shapes of its results are the same for any values."""
        return self.name != "nonzero" and "unique_" not in self.name


def dtypes_of(takes):
    return [dtype for dtype in ("float64", "complex128") if dtype in takes] or ["int32"]


def _elementwise():
    for case in elementwise.CASES:
        function, shapes = case.function, [(2, 2), (2,), (2, 1)][: case.arity]
        if case.name == "where":
            function = lambda a, b, c: tx.where(a.real > 0, b, c)  # noqa: E731
        for dtype in dtypes_of(case.takes):
            yield Program(case.name, function, shapes, dtype, case.domain)


def _reductions():
    for case in reductions.CASES:

        def function(x, case=case):
            axes = [(None, False), (1, True), ((0, 2), False)]
            return [case.function(x, axis=a, keepdims=k, **case.options) for a, k in axes]

        for dtype in dtypes_of(case.takes):
            yield Program(case.name, function, [(2, 2, 2)], dtype, case.domain)


def _arranging():
    for case in arranging.CASES:
        yield Program(case.name, case.result, [(2, 3, 4)], "float64")
    for name, arguments, _ in structure.VIEWS:

        def function(x, name=name, arguments=arguments):
            return getattr(tx, name)(x, *arguments)

        if name != "empty_like":
            yield Program(name, function, [(2, 1, 3, 4)], "float64")


def _expressions():
    for case in gradients.CASES + numerical.CASES + MORE:
        for dtype in ["float64", "complex128"][: 1 + case.complex]:
            yield Program(case.name, case, case.shapes, dtype)


# What the other tables lack: contractions, sparse products, and operations that read indices.
MORE = gradients.both(
    [(3, 4), (4, 3)],
    "tx.einsum('ij,jk->ik', a, b), tx.einsum('ij,ji->i', a, b), tx.outer_sum('ij;jk=>ik', a, b)",
    "tx.einsum('t;k => t<+k', a[0], b[0]), tx.einsum('ij,jk->ik', a[:, :0], b[:0])",
    "s = tx.SparseTensor([[0, 2, 2], [1, 0, 3]], a[0, :3], (3, 4)); s @ b, b @ s",
    "i = a.real.argmax(1); a[i[0] % 3], b[i], b[i, 1], a.T.take(i), a.gather(1, i[:, None])",
    "i = a.real.argmin(1); a[i[0] % 3] += b[:, 0]; b[i] = b[0] * 2; a[0, i[1]] = 7; a, b",
    "a[a.real > 0] = b[0, 0]; b[b[:, 0].real < 0] = 0; a, b",
    "a.scatter_reduce(1, a.real.argsort(1) // 2, b.T, 'sum'), a.scatter(1, a.real.argsort(), b.T)",
    "tx.isclose(a, a * (1 + b.T * 1e-5)), tx.isin(a.round(), b.round()), tx.vecdot(a, b.T)",
    "tx.real(a, out=a.real[::-1].copy()), tx.imag(a, out=a.real.copy())",
    "a[[True, False, True], [[0], [1]]], a[0, a.real.argmax(1).astype('uint64')]",
    "a = a[:2, :3] * [1e-280, 1e280, 1]; a[0, 0] *= 0; a.cumulative_prod(1)[:, 2]",
    "tx.vecdot(a.real > 0, b.T.real > 0), a.norm(0), a.dist(b.T, 0), a.dist(b.T, np.inf)",
)
MORE += gradients.real(
    [(3, 4), (4, 3)],
    "[f('ij;jk=>ik', a, b) for f in (tx.tropical, tx.log_einsum)], tx.einmax('ij=>j', a)",
    "tx.polar(a, b.T, out=a * 1j), tx.checkpoint(lambda x: (x @ b).tanh())(a), Square.apply(a)",
    "la.det(a[:, :3] * [1, 1, 0]), la.det(a[:2, :2] * [[0], [1]])",
    "tx.log_einsum('ij;jk=>ik', a * 700, b * 700) / 700",
    "[f('t;k => t<+k', a[0], b[0]) for f in (tx.tropical, tx.log_einsum)]",
    "tx.searchsorted(a[0].sort(), b), tx.searchsorted([-1, 0, 1], b), tx.nanargmax(a, 0)",
    "tx.isin(a.astype('int8'), b.astype('int64')), tx.isin(a.astype('int8'), [0, 1])",
    "nn.cross_entropy(a, b.argmax(0)), nn.embedding(a.argmax(0), b, padding_idx=3)",
    "tx.manual_seed(0); a * tx.random.bernoulli(tx.Generator(1), p=b.T.sigmoid())[0]",
    "tx.manual_seed(0); a * tx.randint(1, 9, (3, 4)), tx.topp(a.softmax(), 0.9), tx.randperm(3)",
)
PROGRAMS = [*_elementwise(), *_reductions(), *_arranging(), *_expressions()]


def directions(arrays, seed=50):
    return [sample(x.dtype.name, np.shape(x), (-1, 1), seed + i) for i, x in enumerate(arrays)]
