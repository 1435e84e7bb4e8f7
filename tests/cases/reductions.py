"""Reductions over axes. An oracle gets floats as doubles."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from support import DTYPES, INTEGRAL, ORDERED, UNSIGNED, floating, real_part

import tensorx as tx


@dataclass
class Case:
    name: str
    oracle: Callable
    result: Callable
    takes: tuple = DTYPES
    options: dict = field(default_factory=dict)
    domain: tuple = (1, 9)  # no cancellation, so that a relative bound holds

    @property
    def function(self):
        return getattr(tx, self.name)


def total(dtype):
    return "uint64" if dtype in UNSIGNED else "int64" if dtype in INTEGRAL else dtype


def magnitude(dtype):
    return real_part(floating(dtype))


def position(find):
    """Extend NumPy's argmax or argmin to several axes, taken in row-major order."""

    def oracle(x, axis, keepdims):
        axes = range(x.ndim) if axis is None else sorted(each % x.ndim for each in axis)
        last = np.moveaxis(x, axes, range(-len(axes), 0))
        kept = x.ndim - len(axes)
        found = find(last.reshape(*last.shape[:kept], int(np.prod(last.shape[kept:]))), -1)
        return np.expand_dims(found, tuple(axes)) if keepdims else found

    return oracle


def p_norm(x, p, axis=None, keepdims=False):
    sizes = np.abs(x.astype(np.clongdouble))
    if np.isinf(p):
        extreme, initial = (np.max, 0) if p > 0 else (np.min, np.inf)
        norm = extreme(sizes, axis, keepdims=keepdims, initial=initial)
    elif p == 0:
        norm = np.sum(sizes != 0, axis, keepdims=keepdims)
    else:
        norm = np.sum(sizes**p, axis, keepdims=keepdims) ** (1 / np.longdouble(p))
    return np.asarray(norm, float)


POWERS = (0, 1, 2, 3, 4, 0.5, 2.5, -1, -2.5, np.inf, -np.inf)
SIGNED_DOMAIN = (-2, 2)
CASES = [
    Case("sum", np.sum, total),
    Case("prod", np.prod, total, domain=(0.7, 1.2)),
    Case("max", np.max, str, ORDERED, domain=SIGNED_DOMAIN),
    Case("min", np.min, str, ORDERED, domain=SIGNED_DOMAIN),
    Case("argmax", position(np.argmax), lambda _: "int64", ORDERED, domain=SIGNED_DOMAIN),
    Case("argmin", position(np.argmin), lambda _: "int64", ORDERED, domain=SIGNED_DOMAIN),
    Case("any", np.any, lambda _: "bool", domain=(0, 1)),
    Case("all", np.all, lambda _: "bool", domain=(0, 9)),
    Case("count_nonzero", np.count_nonzero, lambda _: "int64", domain=SIGNED_DOMAIN),
    Case("mean", np.mean, floating),
    *(Case("var", np.var, magnitude, options={"correction": each}) for each in (0, 1)),
    *(Case("std", np.std, magnitude, options={"correction": each}) for each in (0, 1)),
    *(Case("norm", p_norm, magnitude, options={"p": p}, domain=SIGNED_DOMAIN) for p in POWERS),
]
