"""Seeded random programs, with views, writes, aliasing, gradients and mixed dtypes."""

import random

import numpy as np
import pytest
from compiled import assert_agree, gradients, operands
from support import read

import tensorx as tx

VIEWS = [
    lambda x: x.mT,
    lambda x: x[::-1],
    lambda x: x[:, ::-1],
    lambda x: x[...],
    tx.stop_gradient,
]
VIEWS += [lambda x: x[:1].broadcast_to(x.shape), lambda x: x.reshape(x.shape[::-1])]
EXACT = [tx.tanh, tx.abs, tx.sigmoid, tx.negative, tx.relu, tx.sin, tx.Tensor.copy, tx.zeros_like]
EXACT += [lambda x: x * 0.5, lambda x: x[:, :1] * x, lambda x: x.clip(-1, 1), lambda x: x[0, 0] - x]
EXACT += [
    lambda x: tx.concat([x[1:] * 2, x[:1]]),
    lambda x: tx.stack(list(x.unstack()[:2]) * len(x))[::2],
]
EXACT += [lambda x: x[x[:, 0].argsort()], lambda x: x.cumulative_sum(0) / len(x), tx.softmax]
EXACT += [lambda x: x - x.min(1)[:, None], lambda x: x.flatten().cos().reshape(x.shape)]
CASTS = [lambda x, to=to: x.astype(to) for to in ("float16", "bfloat16", "float32", "float64")]
CASTS += [lambda x: (x > 0) * x, lambda x: (x.tanh() * 9).astype("int32") * x]
SUMS = [
    lambda x: x + x.mean(0),
    lambda x: x.var(-1, keepdims=True) + x,
    lambda x: x / (2 + x.norm()),
]
SUMS += [
    lambda x: x.tanh() @ x.tanh().mT / len(x),
    lambda x: (x[..., None] * x[0, :3]).square().sum(-1).tanh(),
]
SUMS += [lambda x: (x.tanh() @ x.tanh() + x[0]).tanh(), lambda x: x - x.sum(1)[:, None] / len(x)]
SUMS += [lambda x: x[None].sum(0), lambda x: x[:, :, None].broadcast_to((*x.shape, 2)).sum(2)]
BINARY = [tx.add, tx.subtract, tx.maximum, lambda a, b: a.tanh() * b]
BINARY += [
    lambda a, b: tx.where(a > 0.3, a, b),
    lambda a, b: a[:, :1] @ b[:1].astype(a.dtype).tanh(),
]
WRITES = [
    lambda a, b: a.add_(b),
    lambda a, b: a.mul_(0.5),
    lambda a, b: a.fill_(b),
    lambda a, b: a[1:].sub_(b[:-1]),
    lambda a, b: a[:, 0].fill_(b[0]),
    lambda a, b: a[::2].fill_(0.25),
    lambda a, b: tx.add(a, b.mT, out=a),
    lambda a, b: a.__setitem__(b[:, 0].argsort()[:2], b[:2]),
    lambda a, b: a.__setitem__(b > 0.5, 0),
    lambda a, b: a.__setitem__((0, 1), b[1, 0]),
]
pytestmark = pytest.mark.usefixtures("eager_to_fuse")
SIDES = [2, 3, 9, 40, 131]


def program(seed, unary, writes):
    def f(*given):
        rng, values = random.Random(seed), list(given)
        for _ in range(rng.randrange(3, 30)):
            a, b = (values[-1 - min(int(rng.expovariate(0.4)), len(values) - 1)] for _ in "ab")
            draw = rng.random()
            if draw < writes and not a._readonly:
                rng.choice(WRITES)(a, b)
            elif draw < 0.75:
                values.append(rng.choice(rng.choice([VIEWS, unary, unary]))(a))
            else:
                values.append(rng.choice(BINARY)(a, b))
        return [*values[-3:], rng.choice(values)]

    return f


def inputs(seed, shift, dtypes=("float64",)):
    """Some are the same tensor, or overlap."""
    side = SIDES[seed % len(SIDES)]
    a, b, c = (
        (operands(dtypes[i % len(dtypes)], (side + 1, side))[0] + shift + i) / 9 for i in range(3)
    )
    third = [c[1:], a[1:], a[:-1], b[1:].mT][seed // len(SIDES) % 4]
    return [a[:-1], b[1:].copy(), third]


@pytest.mark.each_device(share=0.02)
@pytest.mark.parametrize("compiler", [tx.fuse, tx.jit], ids=["fuse", "jit"])
@pytest.mark.parametrize("seed", range(200))
def test_elementwise_work_and_writes_keep_their_bits(seed, compiler):
    dtypes = ("float32", "float64", "float32") if seed % 2 else ("float32",)
    f = program(seed, EXACT + CASTS * (seed % 2), 0.3)
    compiled = compiler(f)
    for shift in range(3):
        given, plain = inputs(seed, shift, dtypes), inputs(seed, shift, dtypes)
        found, expected = compiled(*given), f(*plain)
        assert_agree([found, given], [expected, plain], exact=True)
        for results in (found, expected):  # a result shares memory with what it did before
            if not results[-1]._readonly:
                results[-1].add_(1)
        assert_agree([found, given], [expected, plain], exact=True)


@pytest.mark.each_device(share=0.02)
@pytest.mark.parametrize("seed", range(150))
def test_reductions_products_and_gradients(seed):
    smooth = [each for i, each in enumerate(EXACT) if i not in (14, 17)]  # which ties would upset
    f = program(seed, smooth + SUMS * 2, 0.15)

    def forward(*given):
        return f(*(x.copy() for x in given))

    def both(function):
        return lambda *given: (function(*given), gradients(function, given))

    try:
        tx.jit(both(forward))(*inputs(seed, 0))
    except RuntimeError:  # it writes over what a gradient needs
        f = program(seed, smooth + SUMS * 2, 0)
    ways = [both(tx.fuse(forward)), both(tx.jit(forward)), tx.jit(both(forward))]
    for shift in range(2):
        expected = tx.tree.leaves(both(forward)(*inputs(seed, shift)))
        for way in ways:
            for x, y in zip(tx.tree.leaves(way(*inputs(seed, shift))), expected, strict=True):
                np.testing.assert_allclose(read(x), read(y), rtol=1e-8, atol=1e-9)
