"""Reductions and running reductions: axes, the output and complex parts."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t

cdef int SUM = kernel_id("sum"), NORM2 = kernel_id("norm2")


cdef int64_t collapse(View* out, const View* source, int64_t axes) noexcept:
    """Give `out` the source's shape with 1 on `axes`. Returns the elements that make a result."""
    cdef int64_t count = 1
    cdef int axis
    out.ndim = 0
    for axis in range(source.ndim):
        append_axis(out, 1 if axes & axis_bit(axis) else source.shape[axis], 0)
        count *= source.shape[axis] if axes & axis_bit(axis) else 1
    return count


cdef double reduce_to_number(int reducer, int dtype, const View* view, Storage storage) except? -1:
    """Over all examples, if the storage is batched."""
    cdef View views[2]
    cdef Batching batching
    copy_view(&views[1], view)
    _held = leave_levels(&views[1], storage, &batching)
    if batching.count and not size_of(&views[1]):
        return reducer == ALL
    cdef Reduction reduction = Reduction(
        reducer, COPY, dtype, axis_bit(views[1].ndim) - 1, ReduceOptions(1, 0, False)
    )
    collapse(&views[0], &views[1], reduction.axes)
    views[0].dtype = FLOAT64
    cdef Storage result = allocate(&views[0], storage.device, "reduce")
    backend_for(NULL, result, storage).reduce(&reduction, views, 2)
    result = on_host(&views[0], result, "reduce")
    return (<const double*>views[0].data)[0]


@cython.final
@cython.auto_pickle(False)
cdef class Reduce(Primitive):
    """A reducer of _backends/scalar/reducers.h, after a functor of x, or of x and `other`.

    The rules may also name `axes`, `divisor`, the `shape` of x, and as `kept` that of the result
    with its axes kept.
    """

    cdef int reducer, functor
    cdef bint needs_elements

    def __init__(self, str reducer not None, str functor=None, **rules):
        name = reducer if functor is None else f"{reducer} of {functor}"
        Primitive.__init__(
            self, name, ("x", "other", "name", "axes", "shape", "kept", "divisor"), **rules
        )
        self.reducer, self.functor = kernel_id(reducer), kernel_id(functor or "copy")
        self.needs_elements = reducer in ("max", "min", "nanmax", "nanmin", "argmax", "argmin")

    def of_floats(self, x, axis, bint keepdims, str operation):
        """Return `reduce` of a real floating tensor in its own dtype, or None for anything else."""
        if type(x) is not tensor_class or category((<Array>x).code) != FLOATING:
            return None
        cdef DType dtype = dtype_of((<Array>x).code)
        return run_reduction(operation, self, x, axis, keepdims, dtype, dtype, None, None, 0, False)


@cython.final
@cython.auto_pickle(False)
cdef class Scan(Primitive):
    """A scanner of _backends/scalar/scanners.h. The rules may name `axis` and `initial`."""

    cdef int scanner

    def __init__(self, str scanner not None, **rules):
        Primitive.__init__(self, f"running {scanner}", ("x", "name", "axis", "initial"), **rules)
        self.scanner = kernel_id(scanner)


def reduce(
    str operation, Reduce primitive not None, Array x not None, axis, bint keepdims,
    DType dtype not None, DType result not None, *, Array other=None, correction=None,
    double power=0, bint root=False,
):
    """Reduce `x`, cast to `dtype`, into a new tensor of the dtype `result`.

    With a `correction`, the result is divided by the number of elements less that.
    """
    return run_reduction(
        operation, primitive, x, axis, keepdims, dtype, result, other, correction, power, root
    )


cdef object run_reduction(
    str operation, Reduce primitive, Array x, object axis, bint keepdims, DType dtype, DType result,
    Array other, object correction, double power, bint root,
):
    cdef View views[3]
    cdef View out
    cdef Storage storage = get_view(x, &views[1]), second = None
    cdef Reduction reduction
    cdef int i
    if other is not None:
        second = get_view(other, &views[2])
        check_device(second, storage.device, operation)
        copy_view(&out, &views[1])
        if not merge_shapes(&out, &views[2]):
            listed = f"{shape_of(&views[1])} and {shape_of(&views[2])}"
            raise ValueError(f"{operation}: the shapes {listed} do not broadcast")
        checked_bytes(&out, operation)
        broadcast(&views[1], &out)
        broadcast(&views[2], &out)
    reduction.reducer, reduction.dtype = primitive.reducer, dtype.code
    reduction.functor = primitive.functor
    reduction.axes = parse_axes(axis, views[1].ndim, operation)
    reduction.options = ReduceOptions(1, power, root)
    cdef int64_t elements = collapse(&views[0], &views[1], reduction.axes)
    if elements == 0 and primitive.needs_elements:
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

    if category(views[1].dtype) == COMPLEX == category(dtype.code) and primitive.functor == COPY:
        if reduction.reducer == SUM or reduction.reducer == NORM2:
            reduction.dtype = real_part(dtype.code)
            split_complex(&views[1])
            if reduction.reducer == SUM:
                split_complex(&views[0])
            else:
                reduction.axes |= axis_bit(views[0].ndim)
                append_axis(&views[0], 1, 0)
    launch_reduce(operation, reduction, views, target, storage, second)
    primitive.transformed |= is_batched(target)
    reduced = wrap(&out, target)
    return reduced if recorded is None else primitive.record(reduced, recorded)


def scan(
    str operation, Scan primitive not None, Array x not None, axis, DType dtype not None,
    bint initial,
):
    """Return running values of `x`, cast to `dtype`; with `initial`, after the identity."""
    cdef View views[2]
    cdef View first[2]
    cdef Element identity
    cdef Storage storage = get_view(x, &views[1])
    cdef int i, along = parse_axis(axis, views[1].ndim, operation), code = primitive.scanner
    copy_view(&views[0], &views[1])
    views[0].dtype = dtype.code
    views[0].shape[along] += initial
    cdef Array result = wrap(&views[0], allocate(&views[0], storage.device, operation))
    if initial:
        batch_like(result.storage, &views[0], [x], operation)
        copy_view(&first[0], &views[0])
        first[0].shape[along] = 1
        put_signed(<char*>&identity, INT64, code != SUM)
        first[1].data, first[1].dtype, first[1].ndim = <char*>&identity, INT64, 0
        broadcast(&first[1], &first[0])
        launch_copy(operation, first, result.storage, None)
        views[0].data += views[0].strides[along]
        views[0].shape[along] -= 1
    # The kernel's own cast does not round to `dtype`; between integers, wrapping hides that.
    cdef bint wraps = category(views[1].dtype) <= INTEGER == category(dtype.code)
    if views[1].dtype != dtype.code and not wraps:
        launch_copy(operation, views, result.storage, storage)
        copy_view(&views[1], &views[0])
        storage = result.storage
    if category(dtype.code) == COMPLEX and code == SUM:
        for i in range(2):
            split_complex(&views[i])
    launch_scan(operation, code, views, along, result.storage, storage)
    primitive.transformed |= is_batched(result.storage)
    if is_tracked(x) and category(dtype.code) >= FLOATING:
        return primitive.record(result, (x, operation, along, initial))
    return result
