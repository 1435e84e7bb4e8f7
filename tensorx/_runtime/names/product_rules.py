"""How names follow products, factorisations and layers. Axes that are contracted must agree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..._core import integer_argument, normalize_axis, unify
from .axis_rules import without
from .call import Call, NameRule, fitted

if TYPE_CHECKING:
    from ..._core import Names


def _product(name: str, a: Names, b: Names) -> Names:
    unify(name, a[-1:], b[-2:][:1])
    return unify(name, a[:-2], b[:-2]) + a[-2:-1] + b[1:][-1:]


def matmul(call: Call) -> Any:
    return call.run(_product(call.name, call.names(0), call.names(1)))


def _inverted(names: Names) -> Names:
    return names[:-2] + names[-2:][::-1]


def solve(matrix: int, given: int) -> NameRule:
    """The solution is named as the product of the inverse of one argument with another."""

    def rule(call: Call) -> Any:
        a, b = call.names(matrix), call.names(given)
        inverse = a if call["adjoint"] else _inverted(a)
        left = call["left"] is None or call["left"]
        return call.run(_product(call.name, *((inverse, b) if left else (b, inverse))))

    return rule


def least_squares(call: Call) -> Any:
    a, b = call.names(0), call.names(1)
    x = _product(call.name, _inverted(a), b)
    residuals = x[:-2] + x[-1:] if len(b) > 1 else (*x[:-1], None)
    return call.run([x, residuals, a[:-2], (*a[:-2], None)])


def outer(call: Call) -> Any:
    return call.run(call.names(0) + call.names(1))


def tensordot(call: Call) -> Any:
    a, b, axes = call.names(0), call.names(1), call["axes"]
    if isinstance(axes, str):
        axes = (axes, axes)
    if not isinstance(axes, list | tuple):
        count = min(integer_argument(axes, "axes", call.name), len(a), len(b))
        axes = (range(len(a) - count, len(a)), range(count))
    elif len(axes) == 2:
        call["axes"] = axes = [call.numbered(*pair) for pair in zip(axes, (a, b), strict=True)]
    else:
        return call.run()
    left, right = (
        [
            normalize_axis(axis, len(names), call.name)
            for axis in (given if isinstance(given, list | tuple | range) else [given])
        ]
        for given, names in zip(axes, (a, b), strict=True)
    )
    unify(call.name, tuple(a[axis] for axis in left), tuple(b[axis] for axis in right))
    return call.run(without(a, left) + without(b, right))


def per_matrix(*results: str) -> NameRule:
    """After the stack, each result has these axes: r for rows, c for columns, and - for another."""

    def rule(call: Call) -> Any:
        names = call.names()
        known = dict(zip("rc", fitted(names, 2), strict=True))
        each = [names[:-2] + tuple(map(known.get, axes)) for axes in results]
        if call["keepdims"]:
            return call.run(names)
        return call.run(each if len(each) > 1 else each[0])

    return rule


def linear(call: Call) -> Any:
    product = _product(call.name, call.names(0), call.names("weight")[::-1])
    return call.run(unify(call.name, product, call.names("bias")))


def embedding(call: Call) -> Any:
    return call.run(call.names(0) + call.names("weight")[1:])


def convolution(call: Call) -> Any:
    """Channels keep their name unless the filters have one."""
    x, filters = call.names(0), call.names("weight")
    if len(x) < 3 or len(filters) != 4:
        return call.run()
    if call["groups"] == 1:
        unify(call.name, x[-3:-2], filters[1:2])
    channels = unify(call.name, filters[:1], call.names("bias"))[-1]
    return call.run((*x[:-3], x[-3] if channels is None else channels, *x[-2:]))


def batch_norm(call: Call) -> Any:
    """The vectors lie along the channels."""
    x, vectors = call.names(0), ("running_mean", "running_var", "weight", "bias")
    channels = unify(call.name, x[1:2], *map(call.names, vectors))
    return call.run((*x[:1], *channels[-1:], *x[2:]))


def attention(call: Call) -> Any:
    """Key heads may be fewer than query heads, so they may have a name of their own."""
    q, k, v = call.names(0), call.names(1), call.names(2)
    unify(call.name, q[-1:], k[-1:])
    keys = unify(call.name, k[:-1], v[:-1])
    queries = unify(call.name, q[:-1], keys[:-2] + (None,) * min(len(keys), 2))
    scores = unify(call.name, queries + keys[-1:], call.names("attn_mask"))
    return call.run(scores[:-1] + v[-1:])


def cross_entropy(call: Call) -> Any:
    logits, target = call.names(0), call.names("target")
    if len(target) == len(logits):
        logits, target = unify(call.name, logits, target), ()
    classes = int(len(logits) > 1)
    unify(call.name, logits[classes : classes + 1], call.names("weight"))
    return call.run(unify(call.name, without(logits, [classes]), target))
