"""Jacobians and Hessians: `jvp` or `vjp`, mapped over the rows of an identity matrix."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._core import as_tensor, fill, is_numpy_array, new_tensor, set_names, stripped
from .._runtime import tree
from .forward_mode import push_forward
from .ndarrays import adopted, like, result_like
from .transforms import Argnums, as_point, call_with_arrays, check_function, pulled_back
from .vmap import run_batched

if TYPE_CHECKING:
    from .._core import Tensor


def _basis(name: str, tensors: list[Tensor], what: str) -> tuple[list[Tensor], list[slice]]:
    """Return an identity matrix's columns for each tensor, in its shape, and each one's rows."""
    ends = list(itertools.accumulate((x.size for x in tensors), initial=0))
    parts, rows = [], list(itertools.starmap(slice, itertools.pairwise(ends)))
    for x, own in zip(tensors, rows, strict=True):
        if x.dtype.kind != "f":
            raise TypeError(f"{name}: the {what} must be real floating, not {x.dtype}")
        part = new_tensor((ends[-1], x.size), x.dtype, x.device, True, name)
        fill(part[own].diagonal(), 1, name)
        parts.append(part.reshape(ends[-1], *x.shape))
    return parts, rows


def _block(name: str, matrix: Tensor, y: Tensor, x: Tensor, model: object) -> Any:
    """The result's axes keep their names, and the argument's those that are not taken."""
    names = (*y.names, *(None if each in y.names else each for each in x.names))
    block = set_names(stripped(matrix).reshape(y.shape + x.shape), names, name)
    return result_like(block[()] if is_numpy_array(model) and not names else block, model)


def _tensors(name: str, value: Any) -> list[Tensor]:
    return [as_tensor(x, name) for x in tree.leaves(value)]


def _nested(value: Any, blocks: list[list[Tensor]], structure: tree.Structure) -> Any:
    return tree.unflatten(tree.flatten(value)[1], [tree.unflatten(structure, b) for b in blocks])


def _forward(name: str, f: Callable[..., Any], point: Any, has_aux: bool) -> tuple[Any, Any]:
    values, structure = tree.flatten(point)
    xs = [as_point(x, name) for x in values]
    basis, rows = _basis(name, xs, "arguments")
    primal, size = tree.unflatten(structure, map(like, xs, values)), sum(x.size for x in xs)
    kept: list[Any] = []

    def column(*tangents: Tensor) -> list[Tensor]:
        value, found, aux = push_forward(
            name, f, [primal], [tree.unflatten(structure, tangents)], has_aux
        )
        kept.extend((value, aux))
        return _tensors(name, found)

    columns = run_batched(column, tuple(basis), {}, 0, -1, size, shares_effects=True)
    blocks = [
        [
            _block(name, found[..., own], y, x, model)
            for x, model, own in zip(xs, values, rows, strict=True)
        ]
        for y, found in zip(_tensors(name, kept[0]), columns, strict=True)
    ]
    return _nested(kept[0], blocks, structure), kept[1]


def _reverse(name: str, f: Callable[..., Any], point: Any, has_aux: bool) -> tuple[Any, Any]:
    values, structure = tree.flatten(point)
    xs = [as_tensor(x, name) for x in values]
    value, pull_back, *aux = pulled_back(name, f, [point], has_aux)
    ys, layout = _tensors(name, value), tree.flatten(value)[1]
    basis, rows = _basis(name, ys, "results")

    def row(*cotangents: Tensor) -> list[Tensor]:
        return _tensors(name, pull_back(tree.unflatten(layout, cotangents)))

    size = sum(y.size for y in ys)
    gradients = run_batched(row, tuple(basis), {}, 0, 0, size, shares_effects=True)
    blocks = [
        [
            _block(name, found[own], y, x, model)
            for x, model, found in zip(xs, values, gradients, strict=True)
        ]
        for y, own in zip(ys, rows, strict=True)
    ]
    return _nested(value, blocks, structure), aux[0] if aux else None


def _jacobian(
    name: str,
    method: Callable[..., tuple[Any, Any]],
    f: Callable[..., Any],
    argnums: int | Sequence[int],
    has_aux: bool,
) -> Callable[..., Any]:
    check_function(name, f)
    chosen = Argnums(name, argnums)

    def jacobian(*arguments: Any, **options: Any) -> Any:
        positions = chosen.positions(arguments)
        if len(set(positions)) < len(positions):
            raise ValueError(f"{name}: argnums names an argument twice: {argnums}")

        def of_chosen(point: Any) -> Any:
            given = dict(zip(positions, point if chosen.several else [point], strict=True))
            return call_with_arrays(
                name, f, [given.get(i, x) for i, x in enumerate(arguments)], options
            )

        values, structure = tree.flatten(tuple(arguments[i] for i in positions))
        point = tree.unflatten(structure, adopted(values, name, f, (arguments, options)))
        found = method(name, of_chosen, point if chosen.several else point[0], has_aux)
        return found if has_aux else found[0]

    return functools.wraps(f, updated=())(jacobian)


def jacfwd(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Return a function that gives the Jacobian of `f` by forward mode, which suits few inputs.

    A Jacobian has the axes of the result, and then those of the argument at the position `argnums`.
    For trees it is a tree like the result, with a tree like the argument at each leaf. With
    `has_aux`, `f` returns a pair (result, anything), and that comes second. For example,
    `tx.jacfwd(lambda x: a @ x)(x)` is `a`.
    """
    return _jacobian("jacfwd", _forward, f, argnums, has_aux)


def jacrev(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Return a function that gives the Jacobian of `f` by reverse mode, which suits few outputs.

    `argnums`, `has_aux` and the result are as in `jacfwd`. For example, `tx.jacrev(tx.sin)(x)` has
    `cos(x)` on its diagonal.
    """
    return _jacobian("jacrev", _reverse, f, argnums, has_aux)


def hessian(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Return a function that gives the second derivatives of `f`: the Jacobian of its Jacobian.

    `argnums` and `has_aux` are as in `jacfwd`. For example, `tx.hessian(lambda x: x @ a @ x)(x)` is
    `a + a.T`.
    """
    first = _jacobian("hessian", _reverse, f, argnums, has_aux)
    return _jacobian("hessian", _reverse, first, argnums, has_aux)
