"""Reductions and running reductions: axes, the output and complex parts."""

from libc.math cimport NAN
from libc.stdint cimport int64_t

cdef int SUM = kernel_id("sum")
NEED_ELEMENTS = ("max", "min", "argmax", "argmin")


cdef int64_t collapse(View* out, const View* source, int64_t axes) noexcept:
    """Give `out` the source's shape with 1 on `axes`. Returns the elements that make a result."""
    cdef int64_t count = 1
    cdef int axis
    out.ndim = 0
    for axis in range(source.ndim):
        append_axis(out, 1 if axes & axis_bit(axis) else source.shape[axis], 0)
        count *= source.shape[axis] if axes & axis_bit(axis) else 1
    return count


cdef double reduce_to_number(int reducer, int dtype, const View* view, Device device) except? -1:
    cdef View views[2]
    cdef Reduction reduction = Reduction(
        reducer, COPY, dtype, axis_bit(view.ndim) - 1, ReduceOptions(1, 0, False)
    )
    copy_view(&views[1], view)
    collapse(&views[0], view, reduction.axes)
    views[0].dtype = FLOAT64
    cdef Storage result = allocate(&views[0], device, "reduce")
    device.backend.reduce(&reduction, views, 2)
    result = on_host(&views[0], result, "reduce")
    return (<const double*>views[0].data)[0]


def reduce(
    str operation, str reducer, Array x not None, axis, bint keepdims, DType dtype not None,
    DType result not None, *, str functor=None, Array other=None, correction=None, double power=0,
    bint root=False,
):
    """Reduce `x`, cast to `dtype`, into a new tensor of the dtype `result`.

    `functor` is applied first, to `x` or to `x` and `other`. With a `correction`, the result is
    divided by the number of elements less that.
    """
    cdef View views[3]
    cdef View out
    cdef Storage storage = get_view(x, &views[1]), _held = None
    cdef Reduction reduction
    cdef int i, count = 2
    if other is not None:
        _held, count = get_view(other, &views[2]), 3
        check_device(_held, storage.device, operation)
        copy_view(&out, &views[1])
        if not merge_shapes(&out, &views[2]):
            listed = f"{shape_of(&views[1])} and {shape_of(&views[2])}"
            raise ValueError(f"{operation}: the shapes {listed} do not broadcast")
        checked_bytes(&out, operation)
        broadcast(&views[1], &out)
        broadcast(&views[2], &out)
    reduction.reducer, reduction.dtype = kernel_id(reducer), dtype.code
    reduction.functor = COPY if functor is None else kernel_id(functor)
    reduction.axes = parse_axes(axis, views[1].ndim, operation)
    reduction.options = ReduceOptions(1, power, root)
    cdef int64_t elements = collapse(&views[0], &views[1], reduction.axes)
    if elements == 0 and reducer in NEED_ELEMENTS:
        raise ValueError(f"{operation}: no elements to reduce in the shape {shape_of(&views[1])}")
    if correction is not None:
        reduction.options.divisor = elements - <double>correction
        if reduction.options.divisor <= 0 or elements == 0:
            reduction.options.divisor = NAN

    recorded = None
    if (is_tracked(x) or is_tracked(other)) and category(result.code) >= FLOATING:
        axes = tuple([i for i in range(views[1].ndim) if reduction.axes & axis_bit(i)])
        shapes = shape_of(&views[1]), shape_of(&views[0])
        recorded = (x, other, operation, axes, *shapes, reduction.options.divisor)

    views[0].dtype = result.code
    cdef Storage target = allocate(&views[0], storage.device, operation)
    out.data, out.dtype, out.ndim = views[0].data, result.code, 0
    for i in range(views[0].ndim):
        if keepdims or not reduction.axes & axis_bit(i):
            append_axis(&out, views[0].shape[i], views[0].strides[i])

    if category(views[1].dtype) == COMPLEX == category(dtype.code) and functor is None:
        if reduction.reducer == SUM or reducer == "norm2":
            reduction.dtype = real_part(dtype.code)
            split_complex(&views[1])
            if reduction.reducer == SUM:
                split_complex(&views[0])
            else:
                reduction.axes |= axis_bit(views[0].ndim)
                append_axis(&views[0], 1, 0)
    storage.device.backend.reduce(&reduction, views, count)
    reduced = wrap(&out, target)
    if recorded is None:
        return reduced
    key = reducer if functor is None else f"{reducer} of {functor}"
    return rule_named(key, operation).record(reduced, recorded)


def scan(str operation, str scanner, Array x not None, axis, DType dtype not None, bint initial):
    """Return running values of `x`, cast to `dtype`; with `initial`, after the identity."""
    cdef View views[2]
    cdef View first[2]
    cdef Element identity
    cdef Storage storage = get_view(x, &views[1])
    cdef int i, along = parse_axis(axis, views[1].ndim, operation), code = kernel_id(scanner)
    copy_view(&views[0], &views[1])
    views[0].dtype = dtype.code
    views[0].shape[along] += initial
    result = wrap(&views[0], allocate(&views[0], storage.device, operation))
    backend = storage.device.backend
    if initial:
        copy_view(&first[0], &views[0])
        first[0].shape[along] = 1
        put_signed(<char*>&identity, INT64, code != SUM)
        first[1].data, first[1].dtype, first[1].ndim = <char*>&identity, INT64, 0
        broadcast(&first[1], &first[0])
        backend.map(COPY, dtype.code, first, 2, 1 << 1)
        views[0].data += views[0].strides[along]
        views[0].shape[along] -= 1
    # The kernel's own cast does not round to `dtype`; between integers, wrapping hides that.
    cdef bint wraps = category(views[1].dtype) <= INTEGER == category(dtype.code)
    if views[1].dtype != dtype.code and not wraps:
        backend.map(COPY, dtype.code, views, 2)
        copy_view(&views[1], &views[0])
    if category(dtype.code) == COMPLEX and code == SUM:
        for i in range(2):
            split_complex(&views[i])
    backend.scan(code, views, along)
    if is_tracked(x) and category(dtype.code) >= FLOATING:
        rule = rule_named(f"running {scanner}", operation)
        return rule.record(result, (x, operation, along, initial))
    return result
