"""`cond` and `while_loop`: control flow that depends on the values of tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core import (
    Primitive,
    Tensor,
    across_batch,
    as_tensor,
    batch_levels,
    count_writes,
    current_levels,
    current_trace,
    detached,
    given_names,
    has_tangents,
    is_numpy_array,
    plain,
    set_names,
    tracks,
    zeros_for,
)
from .._ops.comparison import where
from .._ops.creation import zeros_like
from .._runtime import tree
from .._transforms.ndarrays import adopted, like, result_like
from .._transforms.transforms import check_function
from .carries import Carry, Retyped, as_leaf, layouts, next_carry, store_carry
from .regions import (
    Body,
    Levels,
    Recorded,
    Region,
    as_value,
    assign,
    blank,
    check_unchanged,
    holding,
    joined,
)


def _flag(value: Any, name: str) -> Tensor:
    flag = as_tensor(value, name)
    if flag.size != 1:
        raise TypeError(f"{name}: the condition must be one value, not of the shape {flag.shape}")
    return detached(flag).reshape(()) != 0


def _check_repeatable(recorded: Recorded, name: str) -> None:
    if recorded.effect is not None:
        raise RuntimeError(
            f"jit: a function given to {name} {recorded.effect}, which cannot depend on a traced "
            "value; do that outside, and choose with tensorx.where"
        )


def _check_alike(first: list[Tensor], second: list[Tensor]) -> None:
    if layouts(first) != layouts(second):
        raise TypeError(f"cond: one branch gives {layouts(first)}, and the other {layouts(second)}")


def _selected(flag: Tensor, bodies: list[Body], operands: list[Tensor]) -> list[Tensor]:
    """Run both branches. Where one is not taken, no derivative passes through its operands."""
    results = []
    for body, taken in zip(bodies, (flag, ~flag), strict=True):
        given = [where(taken, x, detached(x)) if tracks(x) else x.copy() for x in operands]
        outer = [x for x in body.inputs.tensors.values() if not x._closed]
        before = list(map(count_writes, outer))
        results.append(body.function(list(map(as_value, given))))
        if before != list(map(count_writes, outer)):
            raise RuntimeError(
                "cond: both branches run under vmap, and under jvp in jit, so neither may write to "
                "an outer tensor; return the values"
            )
    _check_alike(*results)
    return [where(flag, a, b) for a, b in zip(*results, strict=True)]


def _branched(
    flag: Tensor, bodies: list[Body], operands: list[Tensor], levels: Levels = ()
) -> list[Tensor]:
    """`levels` are those of vmap that the results are known to need."""
    trace, captured = current_trace(), dict[object, None]()
    outputs, read = list[Tensor](), list[Tensor]()
    start, writes = trace.position(), False
    for body, taken in zip(bodies, (flag.copy(), ~flag), strict=True):
        with Region(body) as region:
            recorded = region.run([as_value(detached(x).copy()) for x in operands])
            _check_repeatable(recorded, "cond")
            needed = joined(levels, batch_levels(*recorded.results))
            if body is bodies[0]:
                levels = needed
                outputs = [trace.outside_loop(blank, y.shape, y, levels) for y in recorded.results]
            _check_alike(outputs, recorded.results)
            if needed == levels:
                for out, y in zip(outputs, recorded.results, strict=True):
                    assign(out, y)
                region.close(1, taken)
        if needed != levels:
            trace.rewind(start)
            return _branched(flag, bodies, operands, needed)
        captured |= dict.fromkeys(recorded.captured)
        read, writes = read + recorded.read, writes or bool(recorded.written)
    for out, y in zip(outputs, recorded.results, strict=True):
        if given_names(y):
            set_names(out, y.names, "cond")
    if captured or tracks(*operands):
        arguments = (flag, bodies, operands, list(captured), read, tuple(read), writes)
        outputs = _COND.record(outputs, arguments, [*operands, *captured])
    return list(map(as_value, outputs))


def _cond_vjp(
    g: list[Tensor | None],
    flag: Tensor,
    bodies: list[Body],
    operands: list[Tensor],
    captured: list[object],
    read: list[Tensor],  # saved, so that a change to one is an error
    originals: tuple[Tensor, ...],
    writes: bool,
    needs: list[bool],
) -> list[Tensor | None]:
    if writes:
        raise RuntimeError(
            "jit: cannot differentiate a cond whose branch writes to an outer tensor"
        )
    check_unchanged(originals, read, "cond")
    seeded = [i for i, seed in enumerate(g) if seed is not None]
    wanted, count = [i for i, needed in enumerate(needs) if needed], len(operands)

    def backward(body: Body) -> Body:
        def gradients(given: list[Tensor]) -> list[Tensor]:
            seeds = dict(zip(seeded, given[count:], strict=True))
            found = body.pull_back(given[:count], [seeds.get(i) for i in range(len(g))], captured)
            zeros = [*map(zeros_like, given[:count]), *map(zeros_for, captured)]
            return [zeros[i] if (each := found[i]) is None else each for i in wanted]

        return Body(gradients, None)

    given = [*operands, *(seed for seed in g if seed is not None)]
    found = iter(_branched(flag, list(map(backward, bodies)), given))
    return [next(found) if needed else None for needed in needs]


_COND = Primitive(
    "cond", ("flag", "bodies", "operands", "captured", "read", "originals", "writes"), vjp=_cond_vjp
)


def cond(
    pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], /, *operands: Any
) -> Any:
    """Return `true_fun(*operands)` if the single value `pred` is true, or else `false_fun`'s.

    Both must give the same structure, shapes and dtypes. It is differentiable. Under `jit` both are
    compiled and one runs; if `vmap` maps `pred`, both run. For example,
    `tx.cond(x.sum() > 0, tx.sqrt, tx.negative, x)`.
    """
    check_function("cond", true_fun)
    check_function("cond", false_fun)
    flag = _flag(pred, "cond")
    leaves, structure = tree.flatten(operands)
    places = [i for i, x in enumerate(leaves) if isinstance(x, Tensor)]
    structures: list[tree.Structure] = []
    models: dict[int, Any] = {}  # the results, where either branch gives an ndarray

    def body_of(branch: Callable[..., Any]) -> Body:
        def run(given: list[Tensor]) -> list[Tensor]:
            pairs = zip(places, given, strict=True)
            values = dict(enumerate(leaves)) | {i: like(x, leaves[i]) for i, x in pairs}
            result = branch(*tree.unflatten(structure, values.values()))
            structures.append(tree.flatten(result)[1])
            try:
                ys = list(tree.leaves_like(structures[0], result))
            except ValueError as error:
                raise TypeError(f"cond: the branches differ in structure: {error}") from None
            ys = adopted(ys, "cond", branch, (pred, leaves))
            models.update({i: y for i, y in enumerate(ys) if is_numpy_array(y)})
            return [as_leaf(y, "cond") for y in ys]

        return Body(run, branch if flag._batched or flag._traced else None)

    tensors = [plain(leaves[i]) for i in places]
    if flag._batched or (flag._traced and has_tangents()):
        results = _selected(flag, [body_of(true_fun), body_of(false_fun)], tensors)
    elif flag._traced:
        results = _branched(flag, [body_of(true_fun), body_of(false_fun)], tensors)
    else:
        taken = body_of(true_fun if flag else false_fun).function
        results = [as_value(y.copy()) for y in taken([as_value(x.copy()) for x in tensors])]
    results = [result_like(y, models.get(i)) for i, y in enumerate(results)]
    return tree.unflatten(structures[0], results)


def _refuse_gradient(_: list[Tensor | None]) -> list[Tensor | None]:
    raise RuntimeError("jit: while_loop has no gradient; use tensorx.scan, which has a fixed count")


_WHILE = Primitive("while_loop", (), vjp=_refuse_gradient)


def _compiled_while(body: Body, init: list[Tensor], active: Tensor) -> list[Tensor]:
    """The body takes and gives the carry, and after it the condition."""
    levels = [joined(batch_levels(x), batch_levels(active)) for x in (*init, active)]
    while True:
        carry = [holding(x, each) for x, each in zip((*init, active), levels, strict=True)]
        goes_on = holding(across_batch(active).any(), ())
        with Region(body) as region:
            recorded = region.run(
                [as_value(x.copy() if current_levels() else detached(x)) for x in carry]
            )
            _check_repeatable(recorded, "while_loop")
            if has_tangents() and (recorded.captured or tracks(*init)):
                _refuse_gradient([])
            needed = [
                joined(a, batch_levels(y)) for a, y in zip(levels, recorded.results, strict=True)
            ]
            if needed != levels:
                levels = needed
                continue
            store_carry(carry, recorded.results)
            assign(goes_on, across_batch(carry[-1]).any())
            region.close(-1, goes_on)
        inputs = [*init, *recorded.captured]
        return list(map(as_value, _WHILE.record(carry[:-1], (), inputs)))


def while_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any, /
) -> Any:
    """Repeat `value = body_fun(value)` from `init_val` while `cond_fun(value)` is true.

    The value is a tree that keeps its structure, shapes and dtypes. Under `vmap` each example stops
    at its own time. Under `jit` the loop runs natively, and has no gradient: see `scan`. For
    example, `tx.while_loop(lambda v: v > 1, lambda v: v / 2, tx.tensor(12.0))` is 0.75.
    """
    name = "while_loop"
    check_function(name, cond_fun)
    check_function(name, body_fun)
    carry = Carry(init_val, name, body_fun)

    def step(given: list[Tensor]) -> list[Tensor]:
        *old, active = given
        new = carry.checked(
            body_fun(carry.tree([x.copy() for x in old] if active._batched else old))
        )
        if active._batched:
            new = [where(active, x, before) for x, before in zip(new, old, strict=True)]
        return [*new, _flag(cond_fun(carry.tree(new)), name)]

    while True:
        try:
            values = [as_value(x.copy()) for x in carry.leaves]
            active = _flag(cond_fun(carry.tree(values)), name)
            if current_trace() is not None:
                if carry.generators:
                    raise RuntimeError("jit: while_loop cannot carry a generator; use tensorx.scan")
                values = _compiled_while(Body(step, (cond_fun, body_fun)), values, active)
                return carry.tree(values, True)
            while across_batch(active).any():
                *results, active = step([*values, active])
                values = next_carry(values, results)
            return carry.tree(values, True)
        except Retyped as found:
            carry.retype(found)
