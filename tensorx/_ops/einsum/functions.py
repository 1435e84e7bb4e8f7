"""The five contractions: their arguments, and the dtypes that they compute in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import TYPE_CHECKING, Any, TypeAlias

from ..._core import (
    RANK_LIMIT,
    DType,
    Tensor,
    across_batch,
    as_dtype,
    as_tensor,
    convert,
    current_trace,
    given_names,
    integer_argument,
    normalize_shape,
    operands_together,
    tensor_beside,
    unify,
)
from ..._runtime.dtypes import float64, int64
from ..._runtime.names.call import Call
from ..._runtime.op import op
from ..dtypes import (
    astype,
    common_dtype,
    computing_dtype,
    integer_range,
    is_python_scalar,
    promoted,
)
from ..moments import floating_result
from ..reductions import max as greatest
from ..reductions import min as least
from .binding import Binding, Given, bind
from .evaluation import evaluate
from .parser import MAX_SPEC_LENGTH
from .semirings import LogPlus, MaxPlus, SumProduct, SumSum
from .syntax import Fixed, SpecError, Window

if TYPE_CHECKING:
    from ..._core import DTypeLike, Names, Operand

GivenSizes: TypeAlias = Mapping[str, int | Sequence[int]] | None
_EINSUM, _OUTER_SUM, _LOG_EINSUM = SumProduct("einsum"), SumSum("outer_sum"), LogPlus("log_einsum")
_EINMAX, _TROPICAL = MaxPlus("einmax"), MaxPlus("tropical")
_MAX_OPERANDS = MAX_SPEC_LENGTH + 1  # scalars, with a spec of nothing but commas
_LETTERS = ascii_uppercase + ascii_lowercase


def _given(name: str, sizes: GivenSizes) -> Given:
    if not isinstance(sizes, Mapping) or not all(isinstance(label, str) for label in sizes):
        raise TypeError(f"{name}: sizes must be a dict from labels to sizes")
    return tuple(
        (label, normalize_shape(size, name))
        if label.startswith("..")
        else (label, normalize_shape([size], name)[0])
        for label, size in sizes.items()
    )


def bound(name: str, spec: str, operands: Sequence[Tensor], sizes: GivenSizes) -> Binding:
    if not isinstance(spec, str):
        raise TypeError(f"{name}: the spec must be text, not {type(spec).__name__}")
    given = () if sizes is None else _given(name, sizes)
    try:
        return bind(spec, tuple([x.shape for x in operands]), given)
    except SpecError as error:
        raise ValueError(f"{name}: {error}") from None


def _tensors(name: str, operands: Sequence[Operand], dtype: DType | None = None) -> list[Tensor]:
    """Return the operands on one device and in one dtype, to which each is cast only once.

    Beside 16-bit floats, Python's numbers are float32.
    """
    first, last = operands[0], operands[-1]
    are_tensors = isinstance(first, Tensor) and isinstance(last, Tensor)
    if are_tensors and len(operands) <= 2 and dtype is None:
        return promoted(name, *operands)
    values = operands_together(operands, name, precise=dtype is not None)
    leader = as_tensor(min(values, key=is_python_scalar), name)
    values = [x if is_python_scalar(x) else as_tensor(x, name, leader.device) for x in values]
    if dtype is None:
        dtype = common_dtype([leader, *values], name)
        numbers = computing_dtype(dtype)
    else:
        numbers = dtype
    return [
        convert(x, numbers if is_python_scalar(x) else dtype, leader.device, None, name)
        for x in values
    ]


def _widened(semiring: SumProduct, binding: Binding, operands: Sequence[Tensor]) -> Tensor:
    """Round 16-bit floats once, at the end."""
    dtype = min((x.dtype for x in operands), key=lambda dtype: dtype.itemsize)
    if (wide := computing_dtype(dtype)) is dtype:
        return evaluate(semiring, binding, operands)
    return astype(evaluate(semiring, binding, [astype(x, wide) for x in operands]), dtype)


def _subscripts(sublist: Any) -> str:
    if not isinstance(sublist, list | tuple | range) and getattr(sublist, "ndim", 0) != 1:
        raise TypeError("einsum: expected a spec, or operands each followed by a list of axes")
    if len(sublist) > RANK_LIMIT + 1:  # an ellipsis may stand for none
        raise ValueError(f"einsum: {len(sublist)} subscripts are more than any tensor has")
    letters = []
    for item in sublist:
        number = 0 if item is ... else integer_argument(item, "a subscript", "einsum")
        if not 0 <= number < len(_LETTERS):
            raise ValueError(f"einsum: a subscript must be from 0 to 51, not {number}")
        letters.append("..." if item is ... else _LETTERS[number])
    return "".join(letters)


def from_sublists(arguments: Sequence[Any]) -> tuple[str, tuple[Any, ...]]:
    """Return the spec and the operands of NumPy's form einsum(a, [0, 1], b, [1, 2], [0, 2])."""
    spec = ",".join(map(_subscripts, arguments[1::2] or [None]))
    if len(arguments) % 2:
        spec += f"->{_subscripts(arguments[-1])}"
    return spec, tuple(arguments[:-1:2])


def _is_one_step(binding: Binding) -> bool:
    """Whether a single product or sum does it all."""
    sides = (*binding.operands, binding.result)
    if len(sides) > 3 or any(side.overlaps for side in sides):
        return False
    shared = (sum(label in side.labels for side in sides) > 1 for label in binding.sizes)
    return len(sides) == 2 or all(shared)


def _contraction_names(call: Call) -> Any:
    """A label takes the name of the operands' axes that it stands for."""
    spec = call[0]
    operands = (*(call[key] for key in call.parameters[1:]), *(call["operands"] or ()))
    if not isinstance(spec, str):
        spec, operands = from_sublists((spec, *operands))
    sibling = next(filter(given_names, operands), None)
    tensors = [tensor_beside(x, sibling, call.name) for x in operands]
    binding = bound(call.name, spec, tensors, call["sizes"])
    found: dict[str, Names] = {}
    for x, side in zip(tensors, binding.operands, strict=True):
        labels = [axis[0] for axis in side.axes]
        for axis, name in zip(side.axes, x.names, strict=True):
            if not isinstance(axis, Fixed) and labels.count(axis.name) == 1:  # not a diagonal's
                found[axis.name] = unify(call.name, found.get(axis.name, ()), (name,))
    labels = [axis[0] for axis in binding.result.axes]
    return call.run(
        tuple(
            None
            if isinstance(axis, Fixed) or labels.count(axis.name) > 1
            else found.get(axis.name, (None,))[0]
            for axis in binding.result.axes
        )
    )


@op(_contraction_names)
def einsum(
    spec: str | Operand,
    /,
    *operands: Operand,
    sizes: GivenSizes = None,
    dtype: DTypeLike | None = None,
    optimize: object = True,
) -> Tensor:
    """Einstein summation, in NumPy's notation or, if the spec has `=>`, in OCANNL's.

    `sizes` gives the sizes that no operand determines. The operands are first cast to `dtype`. The
    contraction order is always optimized, whatever `optimize` is. With nothing to compute, the
    result may be a view.
    """
    if len(operands) > _MAX_OPERANDS and (isinstance(spec, str) or operands[2 * _MAX_OPERANDS :]):
        raise ValueError(f"einsum: there may be at most {_MAX_OPERANDS} operands")
    if not isinstance(spec, str):
        spec, operands = from_sublists((spec, *operands))
    if not operands:
        raise ValueError("einsum: there are no operands")
    tensors = _tensors("einsum", operands, None if dtype is None else as_dtype(dtype, "einsum"))
    binding = bound("einsum", spec, tensors, sizes)
    widths = {x.itemsize for x in tensors}
    if 2 not in widths or (len(widths) == 1 and _is_one_step(binding)):
        return evaluate(_EINSUM, binding, tensors)
    return _widened(_EINSUM, binding, tensors)


def _numbers(name: str, a: Operand, b: Operand) -> list[Tensor]:
    return [astype(x, int64) if x.dtype.kind == "b" else x for x in _tensors(name, (a, b))]


def _check_ordered(name: str, x: Tensor) -> None:
    if x.dtype.kind == "c":
        raise TypeError(f"{name}: not defined for {x.dtype}")


@op(_contraction_names)
def outer_sum(spec: str, a: Operand, b: Operand, /, *, sizes: GivenSizes = None) -> Tensor:
    """Like `einsum`, but add the operands instead of multiplying them: sums of a + b."""
    tensors = _numbers("outer_sum", a, b)
    return _widened(_OUTER_SUM, bound("outer_sum", spec, tensors, sizes), tensors)


@op(_contraction_names)
def einmax(spec: str, a: Operand, /, *, sizes: GivenSizes = None) -> Tensor:
    """Like `einsum` of one operand, but reduce with max instead of sum.

    Each element that reaches a maximum other than -inf gets the whole gradient.
    """
    tensors = promoted("einmax", a)
    _check_ordered("einmax", tensors[0])
    return evaluate(_EINMAX, bound("einmax", spec, tensors, sizes), tensors)


def _tropical_of_integers(binding: Binding, tensors: list[Tensor]) -> Tensor:
    """Doubles take the fast tiles and have a true identity, and are exact unless sums are huge."""
    dtype = tensors[0].dtype
    padded = any(isinstance(a, Window) and a.padded for s in binding.operands for a in s.axes)
    if current_trace() is not None and not padded:
        return evaluate(_TROPICAL, binding, tensors)
    (low, high), exact = integer_range(dtype), 1 << 52
    lows, highs = (
        [int(end(across_batch(x))) if x.size else 0 for x in tensors] for end in (least, greatest)
    )
    if low <= sum(lows) and sum(highs) <= high and -exact <= min(lows) <= max(highs) <= exact:
        return astype(evaluate(_TROPICAL, binding, [astype(x, float64) for x in tensors]), dtype)
    if padded:
        raise OverflowError(f"tropical: these sums are too large for a padded window of {dtype}")
    return evaluate(_TROPICAL, binding, tensors)


@op(_contraction_names)
def tropical(spec: str, a: Operand, b: Operand, /, *, sizes: GivenSizes = None) -> Tensor:
    """Max-plus contraction: like `einsum`, but take the maximum of a + b.

    Each pair that reaches a maximum other than -inf gets the whole gradient.
    """
    tensors = _numbers("tropical", a, b)
    _check_ordered("tropical", tensors[0])
    binding = bound("tropical", spec, tensors, sizes)
    if tensors[0].dtype.kind == "f":
        return _widened(_TROPICAL, binding, tensors)
    return _tropical_of_integers(binding, tensors)


@op(_contraction_names)
def log_einsum(spec: str, a: Operand, b: Operand, /, *, sizes: GivenSizes = None) -> Tensor:
    """`einsum` in log space: the logsumexp of a + b, without overflow or underflow."""
    tensors = _numbers("log_einsum", a, b)
    _check_ordered("log_einsum", tensors[0])
    tensors = [astype(x, floating_result(x.dtype), copy=False) for x in tensors]
    return _widened(_LOG_EINSUM, bound("log_einsum", spec, tensors, sizes), tensors)
