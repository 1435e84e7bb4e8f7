"""Matrix products: vectors, stacks and the output."""

cdef int SUM_PRODUCT = kernel_id("sum_product"), OR_AND = kernel_id("or_and")
matmul_p = Primitive("matmul", ("a", "b", "a_rank", "b_rank", "a_by_columns", "b_by_columns"))


cdef inline void insert_matrix_axis(View* view, int from_end) noexcept:
    """Add an axis of size 1: the last if `from_end` is 0, or before the last if it is 1."""
    append_axis(view, 1, 0)
    cdef int last = view.ndim - 1
    if from_end:
        view.shape[last], view.shape[last - 1] = view.shape[last - 1], 1
        view.strides[last], view.strides[last - 1] = view.strides[last - 1], 0


cdef inline void spread_stack(View* view, View* stack) noexcept:
    append_axis(stack, view.shape[view.ndim - 2], 0)
    append_axis(stack, view.shape[view.ndim - 1], 0)
    broadcast(view, stack)
    stack.ndim -= 2


cdef int find_stack(View* stack, View* a, View* b) except -1:
    """Check the operands, and find the leading sizes that they broadcast to."""
    cdef int a_rank = a.ndim, b_rank = b.ndim
    if a_rank == 0 or b_rank == 0:
        problem = "an operand has no dimensions"
    elif a.shape[a_rank - 1] != b.shape[max(b_rank - 2, 0)]:
        problem = "inner sizes differ"
    else:
        stack.ndim, a.ndim, b.ndim = 0, max(a_rank - 2, 0), max(b_rank - 2, 0)
        fits = merge_shapes(stack, a) and merge_shapes(stack, b)
        a.ndim, b.ndim = a_rank, b_rank
        if fits:
            return 0
        problem = "the leading sizes do not broadcast"
    raise ValueError(f"matmul: {problem}: {shape_of(a)} and {shape_of(b)}")


cdef inline bint by_columns(Array x) noexcept:
    return x.rank > 1 and magnitude(x.dims[2 * x.rank - 2]) < magnitude(x.dims[2 * x.rank - 1])


cdef inline bint are_plain_vectors(object a, object b) noexcept:
    """Of one length and one real floating dtype, with no capture to record their product."""
    if not (is_plain(a) and is_plain(b)) or (<Array>a).rank != 1 or (<Array>b).rank != 1:
        return False
    if (<Array>a).code != (<Array>b).code or (<Array>a).dims[0] != (<Array>b).dims[0]:
        return False
    return FLOAT32 <= (<Array>a).code <= FLOAT64 and (<Array>a).dims[0] and is_left_alone(NULL)


cdef inline int multiply_vectors(char* to, Array a, Array b) except -1:
    """Write the product of two such vectors, without the cost of a general one."""
    cdef View views[3]
    cdef int i
    _first, _second = a.storage, b.storage  # held, since another thread may rebind a tensor
    for i in range(3):
        views[i].dtype, views[i].ndim = a.code, 0
    views[0].data, views[1].data, views[2].data = to, a.data, b.data
    append_axis(&views[0], 1, 0)
    append_axis(&views[0], 1, 0)
    append_axis(&views[1], 1, 0)
    append_axis(&views[1], a.dims[0], a.dims[1])
    append_axis(&views[2], b.dims[0], b.dims[1])
    append_axis(&views[2], 1, 0)
    return host.backend.matmul(SUM_PRODUCT, a.code, views)


cpdef matmul(object left, object right, object out):
    cdef Array scalar
    if out is None and are_plain_vectors(left, right):
        scalar = new_scalar((<Array>left).code, RESULT)
        multiply_vectors(scalar.data, <Array>left, <Array>right)
        return scalar
    if not (isinstance(left, Array) and isinstance(right, Array)):
        given = [left, right]
        read_together(given, "matmul", True)
        left, right = given
    cdef Array a = <Array>left, b = <Array>right
    check_device(b.storage, a.storage.device, "matmul")
    if not (is_tracked(a) or is_tracked(b) or is_tracked(out)):
        return multiply(a, b, out)
    operands = (plain(a), plain(b), a.rank, b.rank, by_columns(a), by_columns(b))
    result = matmul_p.record(multiply(a, b, None), operands)
    if isinstance(out, Array) and out.shape != result.shape:
        raise ValueError(f"matmul: cannot write the shape {result.shape} into {out.shape}")
    return result if out is None else write_result(out, result, "matmul")


def semiring_product(Array left not None, Array right not None, str semiring not None):
    """Return the product over a semiring of monoids.h. It is not recorded, nor may it be empty."""
    return multiply(left, right, None, kernel_id(semiring))


cdef object multiply(Array left, Array right, object out, int semiring=SUM_PRODUCT):
    cdef View views[3]
    cdef View stack
    cdef View* c = &views[0]
    cdef View* a = &views[1]
    cdef View* b = &views[2]
    cdef Storage first = get_view(left, a), second = get_view(right, b), target
    cdef int dtype = promote(a.dtype, b.dtype, "matmul")
    cdef bint has_rows = a.ndim > 1, has_columns = b.ndim > 1
    find_stack(&stack, a, b)
    copy_view(c, &stack)
    if has_rows:
        append_axis(c, a.shape[a.ndim - 2], 0)
    if has_columns:
        append_axis(c, b.shape[b.ndim - 1], 0)

    if out is None:
        c.dtype = dtype
        target = allocate(c, first.device, "matmul")
        if c.ndim == 0:
            target.holds = RESULT
        out = wrap(c, target)
    else:
        shape = shape_of(c)
        target = open_output(out, c, dtype, "matmul")
        check_device(target, first.device, "matmul")
        if shape_of(c) != shape:
            raise ValueError(f"matmul: cannot write the shape {shape} into {shape_of(c)}")
        note_write(target, "matmul")
        if c.dtype != dtype and category(dtype) < FLOATING:
            # Integers wrap at their own width, whatever the output's.
            first = get_view(multiply(left, right, None), a)
            launch_copy("matmul", views, target, first)
            return out
        if may_overlap(a, c):
            first = copy_to_new(a, first, a.dtype, "matmul", True)
        if may_overlap(b, c):
            second = copy_to_new(b, second, b.dtype, "matmul", True)
    if size_of(c) == 0:
        return out

    cdef char zero = 0
    if a.shape[a.ndim - 1] == 0:
        a.data, a.dtype, a.ndim = &zero, BOOL, 0
        broadcast(a, c)
        launch_copy("matmul", views, target, None)
        return out
    if not has_columns:
        insert_matrix_axis(b, 0)
        insert_matrix_axis(c, 0)
    if not has_rows:
        insert_matrix_axis(a, 1)
        insert_matrix_axis(c, 1)
    spread_stack(a, &stack)
    spread_stack(b, &stack)
    launch_matmul(OR_AND if dtype == BOOL else semiring, dtype, views, target, first, second)
    return out
