"""The commonest calls of the functions that NumPy answers in about 100 nanoseconds.

Python alone would cost more than that. A shortcut gets the positional arguments, and the value of
its one keyword or None. It returns the result, or None to leave the call to the implementation.
That of a function which only writes returns its target.
"""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.math cimport fabs, sqrt

ctypedef object (*Shortcut)(PyObject** values, Py_ssize_t count, object keyword)

cdef enum:
    LISTED_NUMBERS = 64

cdef dict shortcuts = {}  # by the path of a function: the address of its shortcut, and the keyword


cdef int add_shortcut(str paths, Shortcut shortcut, str keyword) except -1:
    shortcuts.update(dict.fromkeys(paths.split(), (<size_t>shortcut, keyword)))
    return 0


cdef int usual_dtype(object dtype, int otherwise) noexcept:
    """The code of the usual spellings, or NO_DTYPE."""
    cdef int code
    if dtype is None:
        return otherwise
    if dtype is float or dtype is int or dtype is bool:
        return FLOAT64 if dtype is float else INT64 if dtype is int else BOOL
    for code in range(DTYPE_COUNT - 1, -1, -1):
        if code != BFLOAT16:
            if dtype is descriptors[code] or <void*>dtype == (<cnp.dtype>descriptors[code]).typeobj:
                return code
    return NO_DTYPE


cdef bint read_sizes(View* view, object shape) noexcept:
    cdef PyObject* lone = <PyObject*>shape
    cdef PyObject** items = &lone
    cdef Py_ssize_t axis, count = 1
    if type(shape) is tuple or type(shape) is list:
        items, count = tuple_items(<PyObject*>shape), PySequence_Fast_GET_SIZE(shape)
    view.ndim = count
    for axis in range(min(count, INLINE_RANK)):
        if type(<object>items[axis]) is not int or not small_int(items[axis], &view.shape[axis]):
            return False
        if not 0 <= view.shape[axis] < 1 << (21 if count < 3 else 14):
            return False
    return count <= INLINE_RANK


cdef object new_array_of(View* view, int dtype, bint zeroed):
    if dtype == NO_DTYPE or value_of(place) is not None or size_of(view) > 1 << 20:
        return None
    view.dtype = dtype
    cdef Storage storage = allocate(view, host, "numpy.empty", NULL, zeroed)
    storage.blank = 0 if zeroed else 2
    return wrap(view, storage)


cdef inline object of_shape(PyObject** values, Py_ssize_t count, object dtype, bint zeroed):
    cdef View view
    if count == 2 and dtype is None:
        count, dtype = 1, <object>values[1]
    if count != 1 or not read_sizes(&view, <object>values[0]):
        return None
    return new_array_of(&view, usual_dtype(dtype, FLOAT64), zeroed)


cdef inline bint read_row_major(View* view, PyObject** values, Py_ssize_t count) except -1:
    """Whether the only argument is a plain tensor whose axes lie in order in memory."""
    if count != 1 or not is_plain(<object>values[0]) or is_scalar(<Array>values[0]):
        return False
    get_view(<Array>values[0], view)
    return descends(view, NULL) and not has_repeats(view)


cdef inline object of_same_shape(PyObject** values, Py_ssize_t count, object dtype, bint zeroed):
    cdef View view
    if not read_row_major(&view, values, count):
        return None
    return new_array_of(&view, usual_dtype(dtype, view.dtype), zeroed)


cdef object quick_empty(PyObject** values, Py_ssize_t count, object dtype):
    return of_shape(values, count, dtype, False)


cdef object quick_zeros(PyObject** values, Py_ssize_t count, object dtype):
    return of_shape(values, count, dtype, True)


cdef object quick_empty_like(PyObject** values, Py_ssize_t count, object dtype):
    return of_same_shape(values, count, dtype, False)


cdef object quick_zeros_like(PyObject** values, Py_ssize_t count, object dtype):
    return of_same_shape(values, count, dtype, True)


cdef object quick_copy(PyObject** values, Py_ssize_t count, object dtype):
    cdef View view
    if dtype is not None or not read_row_major(&view, values, count):
        return None
    return wrap(&view, copy_to_new(&view, (<Array>values[0]).storage, view.dtype, "numpy.copy"))


cdef object quick_copy_method(PyObject** values, Py_ssize_t count, object dtype):
    """Unlike the function, it gives a row-major copy of any layout."""
    cdef View view
    if count != 1 or dtype is not None or not is_plain(<object>values[0]):
        return None
    if is_scalar(<Array>values[0]):
        return None
    cdef Storage storage = get_view(<Array>values[0], &view)
    return wrap(&view, copy_to_new(&view, storage, view.dtype, "numpy.copy"))


cdef object quick_ascontiguousarray(PyObject** values, Py_ssize_t count, object dtype):
    cdef View view
    if count != 1 or not is_ndarray(<object>values[0]) or not is_plain(<object>values[0]):
        return None
    get_view(<Array>values[0], &view)
    if view.ndim == 0 or usual_dtype(dtype, view.dtype) != view.dtype:
        return None
    return <object>values[0] if is_contiguous(&view) else quick_copy_method(values, 1, None)


cdef inline bint is_listing(PyObject* value) noexcept:
    return type(<object>value) is list or type(<object>value) is tuple


cdef Py_ssize_t read_listed(View* view, PyObject** items, PyObject* data) noexcept:
    """Find the shape and the items of a short list, or of equal ones in a list. -1 declines."""
    cdef Py_ssize_t i, count = PySequence_Fast_GET_SIZE(<object>data), width
    cdef PyObject** rows = tuple_items(data)
    view.ndim, view.shape[0] = 1, count
    if count > LISTED_NUMBERS:
        return -1
    if count == 0:  # an empty list has no address to copy from
        return 0
    if not is_listing(rows[0]):
        memcpy(items, rows, count * sizeof(PyObject*))
        return count
    width = PySequence_Fast_GET_SIZE(<object>rows[0])
    view.ndim, view.shape[1] = 2, width
    if not 0 < count * width <= LISTED_NUMBERS:
        return -1
    for i in range(count):
        if not is_listing(rows[i]) or PySequence_Fast_GET_SIZE(<object>rows[i]) != width:
            return -1
        memcpy(items + i * width, tuple_items(rows[i]), width * sizeof(PyObject*))
    return count * width


cdef object quick_array(PyObject** values, Py_ssize_t count, object dtype):
    """Of a tensor, or of a few floats or integers in one or two levels of lists."""
    cdef View view
    cdef Number numbers[LISTED_NUMBERS]
    cdef PyObject* items[LISTED_NUMBERS]
    cdef Py_ssize_t i
    if count != 1 or not is_listing(values[0]):
        return quick_copy(values, count, dtype) if value_of(place) is None else None
    cdef int code = usual_dtype(dtype, INT64)
    if code != INT64 and code != FLOAT64 or is_tracing():
        return None
    cdef Py_ssize_t size = read_listed(&view, items, values[0])
    if size < 0:
        return None
    for i in range(size if dtype is None else 0):
        code = code if type(<object>items[i]) is int else FLOAT64
    for i in range(size):
        if code == INT64 and type(<object>items[i]) is not int:
            return None
        if not store_number(<char*>&numbers[i], code, <object>items[i]):
            return None
    result = new_array_of(&view, code if size or dtype is not None else FLOAT64, False)
    if result is not None:
        memcpy(view.data, numbers, size * sizeof(Number))
        (<Array>result).storage.blank = 0
    return result


cdef object multiply_as_numpy(object a, object b, bint as_ndarrays):
    """`matmul` of two tensors of one dtype. None for others, or if `errstate` may have a say."""
    cdef Element product
    if as_ndarrays and are_plain_vectors(a, b):
        multiply_vectors(<char*>&product, <Array>a, <Array>b)
        if not isfinite(get_real(<char*>&product, (<Array>a).code)) and take_float_errors():
            return None  # an older flag costs only the time of the general path
        return numpy_scalar(<char*>&product, (<Array>a).code)
    if not are_tensors(a, b) or (<Array>a).code != (<Array>b).code or is_named(a) or is_named(b):
        return None
    cdef bint checks = as_ndarrays and is_plain(a) and is_plain(b)
    if checks:
        take_float_errors()
    try:
        result = matmul(a, b, None)
    except REFUSALS:
        return None
    if checks and take_float_errors() & ~UNDERFLOW and may_have_failed(<Array>result, 0, None):
        return None
    return result


cdef object quick_dot(PyObject** values, Py_ssize_t count, object dtype):
    if count != 2 or dtype is not None:
        return None
    a, b = <object>values[0], <object>values[1]
    if not (is_plain(a) and is_plain(b) and 0 < (<Array>a).rank < 3 and 0 < (<Array>b).rank < 3):
        return None
    if is_long_complex_dot(a, b):
        return call_numpy(np.dot, "numpy.dot", (a, b), None, NDARRAYS)
    return multiply_as_numpy(a, b, is_ndarray(a) or is_ndarray(b))


cdef inline bint is_long_complex_dot(object a, object b) noexcept:
    """BLAS reads such vectors where they lie, and we would pack one for a single use."""
    if not is_ndarray(a) or (<Array>a).rank != 1 or category((<Array>a).code) != COMPLEX:
        return False
    if capturing or not (is_plain(a) and is_plain(b)):
        return False
    return (<Array>b).rank == 1 and (<Array>a).dims[0] > 1000


cdef object quick_asarray(PyObject** values, Py_ssize_t count, object dtype):
    if count != 1 or not is_ndarray(<object>values[0]):
        is_list = count == 1 and type(<object>values[0]) is list
        return quick_array(values, count, dtype) if is_list else None
    cdef Array x = <Array>values[0]
    return x if x.rank and not x.closed and usual_dtype(dtype, x.code) == x.code else None


cdef object quick_astype(PyObject** values, Py_ssize_t count, object dtype):
    """To a dtype that no value overflows, or that wraps."""
    cdef View view
    if count == 2 and dtype is None:
        count, dtype = 1, <object>values[1]
    cdef int code = usual_dtype(dtype, NO_DTYPE)
    if code == NO_DTYPE or not read_row_major(&view, values, count):
        return None
    if code != view.dtype and (code == FLOAT16 or view.dtype > (code if code > UINT64 else UINT64)):
        return None if capturing else narrowed(&view, (<Array>values[0]).storage, code)
    if code == COMPLEX64 and view.dtype == FLOAT64:
        return None
    return wrap(&view, copy_to_new(&view, (<Array>values[0]).storage, code, "astype"))


cdef object narrowed(View* view, Storage storage, int code):
    """Floats as float32 or as wide integers. None if NumPy might warn of one."""
    cdef int64_t i
    if not FLOAT32 <= view.dtype <= FLOAT64 or size_of(view) > 1 << 14:
        return None
    if code == INT32 or code == INT64:
        if size_of(view) > 256 or not is_contiguous(view):
            return None
        for i in range(size_of(view)):
            if not fabs(float_at(view.data, view.dtype, i)) < 2147483647.0:
                return None
    elif code != FLOAT32:
        return None
    take_float_errors()
    result = wrap(view, copy_to_new(view, storage, code, "astype"))
    return None if take_float_errors() else result


cdef object quick_arange(PyObject** values, Py_ssize_t count, object dtype):
    cdef View view
    cdef int64_t i, start = 0, stop = 0
    if not 0 < count < 3 or dtype is not None or is_tracing():
        return None
    for i in range(count):
        start = stop
        if type(<object>values[i]) is not int or not small_int(values[i], &stop):
            return None
    if not 0 <= start < stop <= 1024:
        return None
    view.ndim, view.shape[0] = 1, stop - start
    result = new_array_of(&view, INT64, False)
    if result is not None:
        for i in range(stop - start):
            (<int64_t*>view.data)[i] = start + i
        (<Array>result).storage.blank = 0
    return result


cdef inline bint needs_no_cast(object value, int dtype) noexcept:
    """Whether it is a plain tensor of that dtype, or a Python number that the dtype holds."""
    cdef Element room
    if is_plain(value):
        return (<Array>value).code == dtype
    return store_number(<char*>&room, dtype, value)


cdef object quick_copyto(PyObject** values, Py_ssize_t count, object dtype):
    cdef View views[2]
    if count != 2 or dtype is not None or capturing or not is_plain(<object>values[0]):
        return None
    cdef Array x = <Array>values[0]
    value = <object>values[1]
    if x.readonly or not x.rank or not needs_no_cast(value, x.code):
        return None
    try:
        write(views, get_view(x, &views[0]), value, "copyto")
    except REFUSALS:
        return None
    return x


cdef object quick_fill(PyObject** values, Py_ssize_t count, object dtype):
    return None if count != 2 or has_axes(<object>values[1]) else quick_copyto(values, 2, dtype)


cdef object quick_nonzero(PyObject** values, Py_ssize_t count, object dtype):
    if count != 1 or dtype is not None or capturing or not is_plain(<object>values[0]):
        return None
    cdef Array x = <Array>values[0]
    return (true_positions(plain(x), "nonzero"),) if x.rank == 1 else None


cdef object quick_where(PyObject** values, Py_ssize_t count, object dtype):
    if count != 3 or dtype is not None:
        return quick_nonzero(values, count, dtype)
    mask, a, b = <object>values[0], <object>values[1], <object>values[2]
    cdef int code = code_of(a if isinstance(a, Array) else b)
    if capturing or not is_plain(mask) or code_of(mask) != BOOL or not (<Array>mask).rank:
        return None
    if code == NO_DTYPE or not (needs_no_cast(a, code) and needs_no_cast(b, code)):
        return None
    try:
        return CHOOSE_BY_MASK.apply_to_views(mask, a, b, 3, None, code)
    except REFUSALS:
        return None


cdef object quick_vdot(PyObject** values, Py_ssize_t count, object dtype):
    is_usual = count == 2 and are_plain_vectors(<object>values[0], <object>values[1])
    return quick_dot(values, count, dtype) if is_usual else None


cdef object quick_norm(PyObject** values, Py_ssize_t count, object dtype):
    cdef View view
    if count != 1 or dtype is not None or not is_plain(<object>values[0]):
        return None
    cdef Array x = <Array>values[0]
    get_view(x, &view)
    if x.rank > 1 and not capturing and is_contiguous(&view):
        x = flattened(values, 1, None, False)
    if not are_plain_vectors(x, x):
        return None
    if x.code == FLOAT32 and x.dims[0] > 1 << 16:  # for which the reduction is quicker
        return None
    cdef Array norm = new_scalar(x.code, RESULT)
    take_float_errors()
    multiply_vectors(norm.data, x, x)
    put_real(norm.data, norm.code, sqrt(get_real(norm.data, norm.code)))
    return None if take_float_errors() else norm


add_shortcut("empty", quick_empty, "dtype")
add_shortcut("zeros", quick_zeros, "dtype")
add_shortcut("empty_like", quick_empty_like, "dtype")
add_shortcut("zeros_like", quick_zeros_like, "dtype")
add_shortcut("copy", quick_copy, "dtype")
add_shortcut("ndarray.copy", quick_copy_method, "dtype")
add_shortcut("ascontiguousarray", quick_ascontiguousarray, "dtype")
add_shortcut("array", quick_array, "dtype")
add_shortcut("asarray asanyarray", quick_asarray, "dtype")
add_shortcut("ndarray.astype", quick_astype, "dtype")
add_shortcut("dot ndarray.dot", quick_dot, "dtype")
add_shortcut("vdot inner", quick_vdot, "dtype")
add_shortcut("linalg.norm", quick_norm, "dtype")
add_shortcut("arange", quick_arange, "dtype")
add_shortcut("copyto", quick_copyto, "dtype")
add_shortcut("ndarray.fill", quick_fill, "dtype")
add_shortcut("nonzero ndarray.nonzero", quick_nonzero, "dtype")
add_shortcut("where", quick_where, "dtype")
