"""Reads scalars and nested sequences straight into a tensor's memory.

The first element at each depth gives the shape and a guess at the dtype. The data is then written
in one pass, which starts again only if a later element needs a wider dtype.
"""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject, PyTypeObject, Py_TYPE
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from collections.abc import Iterable, Mapping, Sequence

cnp.import_array()


cdef extern from "Python.h":
    PyTypeObject PyBool_Type, PyComplex_Type, PyFloat_Type, PyList_Type, PyLong_Type, PyTuple_Type
    PyObject** items_of "PySequence_Fast_ITEMS"(PyObject*)
    Py_ssize_t length_of "Py_SIZE"(PyObject*)
    double float_value "PyFloat_AS_DOUBLE"(PyObject*)

    ctypedef struct Py_complex:
        double real, imag

    ctypedef struct PyComplexObject:
        Py_complex cval

cdef enum:
    DONE, START_AGAIN
    SIGNAL_INTERVAL = 1 << 16  # elements
    ROWS_AT_ONCE = 1 << 10  # between looks for signals
    LARGE_ARRAY = 1 << 20  # elements; the back end copies these, with threads and signals


cdef struct Lane:
    # What the quick loop may store without looking further: these types, within these ranges.
    int dtype
    PyTypeObject* floats
    PyTypeObject* integers
    PyTypeObject* booleans
    PyTypeObject* complexes
    PyTypeObject* numpy_scalars  # of the dtype itself
    int64_t least, greatest
    double largest


cdef inline PyTypeObject* type_if(PyTypeObject* kind, bint allowed) noexcept:
    return kind if allowed else <PyTypeObject*>0


cdef inline bint is_large(double value, double largest) noexcept:
    return fabs(value) > largest


cdef inline int64_t store_run(
    const Lane* given, PyObject** items, int64_t count, char* to
) noexcept:
    """Store the leading items that are plain numbers. Runs no Python code. Returns how many."""
    cdef Lane lane = given[0]
    cdef int size = itemsize(lane.dtype)
    cdef int64_t i, whole
    cdef PyObject* item
    cdef PyTypeObject* kind
    cdef Py_complex pair
    for i in range(count):
        item = items[i]
        kind = item.ob_type
        if kind == lane.floats:
            if is_large(float_value(item), lane.largest):
                return i
            put_real(to, lane.dtype, float_value(item))
        elif kind == lane.integers or kind == lane.booleans:
            if not small_int(item, &whole) or whole < lane.least or whole > lane.greatest:
                return i
            put_signed(to, lane.dtype, whole)
        elif kind == lane.complexes:
            pair = (<PyComplexObject*>item).cval
            if is_large(pair.real, lane.largest) or is_large(pair.imag, lane.largest):
                return i
            put_complex(to, lane.dtype, pair.real, pair.imag)
        elif kind == lane.numpy_scalars:
            memcpy(to, item + 1, size)  # the value follows the object's header
        else:
            return i
        to += size
    return count


cdef int64_t store_rows(
    const Lane* lane, PyObject** rows, int64_t count, int64_t width, char* to
) noexcept:
    """The same for leading lists and tuples of `width` plain numbers."""
    cdef int64_t i
    cdef PyObject* row
    for i in range(count):
        row = rows[i]
        if row.ob_type != &PyList_Type and row.ob_type != &PyTuple_Type or length_of(row) != width:
            return i
        if store_run(lane, items_of(row), width, to + i * width * itemsize(lane.dtype)) < width:
            return i
    return count


@cython.final
@cython.no_gc
@cython.freelist(2)
@cython.auto_pickle(False)
cdef class Reader:
    cdef View* view
    cdef str operation
    cdef Lane lane
    cdef int64_t position[MAX_RANK]
    cdef int64_t until_signals
    cdef set empties  # sequences already checked, when there are no elements to bound the walk
    cdef list held  # keeps their identities from being reused

    # For inference:
    cdef bint infers
    cdef int strong  # the promoted dtype of the arrays and NumPy scalars so far
    cdef int weak  # the highest category of the Python scalars
    cdef int floats  # a dtype that Python's floats are at least as wide as, or NO_DTYPE
    cdef bint beyond_int64
    cdef object deferred  # a range error that a wider dtype may yet cure

    cdef str place(self, int depth):
        indices = "".join([f"[{self.position[axis]}]" for axis in range(depth)])
        return f" at {indices}" if depth else ""

    cdef object ragged(self, int depth, str found):
        expected = as_tuple(self.view.shape + depth, self.view.ndim - depth)
        wanted = f"the shape {expected}" if expected else "a number"
        return ValueError(
            f"{self.operation}: ragged data: expected {wanted}{self.place(depth)}, found {found}"
        )

    cdef object classify(self, object node, int depth):
        """Turn an unusual node into a Python scalar, a sequence, a tensor or a shareable array."""
        if isinstance(node, (str, bytes)):
            raise TypeError(f"{self.operation}: expected a number{self.place(depth)}, not text")
        if needs_dlpack(node):
            return read_dlpack(node, None, self.operation)
        if is_array_like(node):
            array = to_ndarray(node, self.operation)
            if is_shareable(array):
                return array
            if array.dtype == object and 0 in array.shape[: array.ndim - 1]:
                return self.empty_like(array)
            if array.dtype == object and array.ndim:
                return array.tolist()
            if array.dtype != object:
                wanted = NO_DTYPE if self.infers else self.view.dtype
                return make_shareable(array, wanted, self.operation, self.place(depth))
            node = array.item()
            if scalar_category(node) != NOT_A_SCALAR:
                return node
        kind = type(node)
        if isinstance(node, Sequence) and not isinstance(node, (str, bytes)):
            return node
        if hasattr(kind, "__index__"):
            return int(node.__index__())
        if hasattr(kind, "__complex__") and getattr(node, "imag", True):
            return complex(node)
        if hasattr(kind, "__float__"):
            return self.real_number(node)
        if hasattr(node, "tocoo"):
            raise TypeError(
                f"{self.operation}: a {kind.__name__} is never made dense unasked; "
                "use SparseTensor.from_scipy(), or its toarray()"
            )
        listable = isinstance(node, Iterable) and not isinstance(node, (Mapping, str, bytes))
        raise TypeError(
            f"{self.operation}: expected a number or a sequence{self.place(depth)}, not "
            + ("None" if node is None else kind.__name__)
            + ("; pass it through list() first" if listable else "")
        )

    cdef Array empty_like(self, object objects):
        """Stand in for an empty array of objects, whose list would end at the first empty axis."""
        cdef View leaf
        describe(objects.astype(bool), &leaf, self.operation)
        leaf.dtype = default_dtype(FLOATING)
        return wrap(&leaf, allocate(&leaf, host_device(), self.operation))

    cdef object real_number(self, object node):
        """Read the likes of Decimal and Fraction, whose whole part a float may not hold."""
        nearest = float(node)
        wants_integer = not self.infers and category(self.view.dtype) == INTEGER
        if wants_integer and fabs(nearest) < 1e20 and hasattr(type(node), "__trunc__"):
            return int(node.__trunc__())
        return nearest

    cdef inline object usual(self, object node, int depth):
        if type(node) is list or type(node) is tuple or isinstance(node, Array):
            return node
        if type(node) is cnp.ndarray and is_shareable(node):
            return node
        return node if scalar_category(node) != NOT_A_SCALAR else self.classify(node, depth)

    cdef int discover(self, object node) except -1:
        """Find the shape, and what the first element says of the dtype."""
        cdef View leaf
        cdef int axis
        cdef View* view = self.view
        cdef PyObject* root = <PyObject*>node
        view.ndim = 0
        while True:
            node = self.usual(node, view.ndim)
            if scalar_category(node) != NOT_A_SCALAR:
                return self.note_weak(scalar_category(node))
            if self.look_at_array(node, &leaf) is not None:
                if view.ndim + leaf.ndim > MAX_RANK:
                    break
                for axis in range(leaf.ndim):
                    append_axis(view, leaf.shape[axis], 0)
                return self.note_strong(leaf.dtype)
            if view.ndim == MAX_RANK or view.ndim and <PyObject*>node == root:
                break
            self.position[view.ndim] = 0
            append_axis(view, len(node), 0)
            if not view.shape[view.ndim - 1]:
                return 0
            node = node[0]
        raise ValueError(
            f"{self.operation}: the data contains itself or has over {MAX_RANK} dimensions"
        )

    cdef inline object look_at_array(self, object node, View* leaf):
        """Describe a tensor or an ndarray, and return what keeps its memory; otherwise None."""
        if isinstance(node, Array):
            if is_tracked(node):
                raise RuntimeError(
                    f"{self.operation}: a tensor in the list requires a gradient, which would be "
                    "lost; use stack(), or detach() it"
                )
            require_host((<Array>node).storage, self.operation, TypeError)
            return get_view(<Array>node, leaf)
        if type(node) is not cnp.ndarray:
            return None
        describe(node, leaf, self.operation)
        return node

    cdef inline int note_weak(self, int of_category) except -1:
        self.weak = max(self.weak, of_category)
        return 0

    cdef inline int note_strong(self, int dtype) except -1:
        if self.infers and dtype != self.strong:
            first = self.strong == NO_DTYPE
            self.strong = dtype if first else promote(self.strong, dtype, self.operation)
        return 0

    cdef int inferred(self) except -1:
        """Python scalars count as the default dtype of their category."""
        cdef int weak
        if self.weak == NOT_A_SCALAR:
            return default_dtype(FLOATING) if self.strong == NO_DTYPE else self.strong
        weak = default_dtype(self.weak)
        if self.weak >= FLOATING and self.floats != NO_DTYPE:
            weak = promote(weak, self.floats, self.operation)
        if self.weak == INTEGER and not is_signed(self.strong):
            weak = UINT64 if self.beyond_int64 or self.strong == UINT64 else weak
        return weak if self.strong == NO_DTYPE else promote(self.strong, weak, self.operation)

    cdef inline bint outgrown(self) except -1:
        return self.infers and self.inferred() != self.view.dtype

    cdef void open_lane(self) noexcept:
        """Let the quick loop take the Python types that can no longer change the dtype."""
        cdef Lane* lane = &self.lane
        cdef int dtype = self.view.dtype, part = real_part(dtype)
        cdef int top = self.weak if self.infers else category(dtype)
        lane.dtype = dtype
        lane.booleans = type_if(&PyBool_Type, top >= BOOLEAN)
        lane.integers = type_if(&PyLong_Type, top >= INTEGER or not self.infers)
        lane.floats = type_if(&PyFloat_Type, top >= FLOATING)
        lane.complexes = type_if(&PyComplex_Type, top == COMPLEX)
        lane.least, lane.greatest = least_integer(dtype), greatest_integer(dtype)
        lane.largest = 3e38 if self.infers and BFLOAT16 <= part <= FLOAT32 else INFINITY
        if dtype == FLOAT16:
            lane.least, lane.greatest = -65504, 65504
            lane.largest = 65504 if self.infers else INFINITY

    cdef int read(self, object node, int depth, char* to) except -1:
        cdef View leaf
        cdef int dtype
        if isinstance(node, cnp.generic) and depth == self.view.ndim:
            dtype = code_of_numpy(node.dtype)
            if dtype != NO_DTYPE:
                return self.read_numpy_scalar(node, dtype, depth, to)
        node = self.usual(node, depth)
        if type(node) is list or type(node) is tuple:
            return self.read_sequence(node, depth, to)
        if scalar_category(node) != NOT_A_SCALAR:
            self.note_weak(scalar_category(node))
            return self.read_number(node, depth, to)
        owner = self.look_at_array(node, &leaf)
        if owner is not None:
            self.until_signals -= size_of(&leaf)
            return self.read_array(&leaf, depth, to)
        return self.read_sequence(node, depth, to)

    cdef int read_numpy_scalar(self, object node, int dtype, int depth, char* to) except -1:
        self.note_strong(dtype)
        if dtype == self.view.dtype and type(node) is node.dtype.type:
            self.lane.numpy_scalars = Py_TYPE(node)
        return self.read_number(load_scalar(<char*>(<PyObject*>node + 1), dtype), depth, to)

    cdef int read_number(self, object number, int depth, char* to) except -1:
        cdef int outcome, dtype = self.view.dtype, of_category = scalar_category(number)
        if depth != self.view.ndim:
            raise self.ragged(depth, "a number")
        if self.infers and of_category == INTEGER and numpy_mode():
            if not -(1 << 63) <= number < 1 << 64:  # even among floats, NumPy keeps it an object
                raise OverflowError(f"{self.operation}: an integer needs more than 64 bits")
        outcome = store_scalar(to, dtype, number, of_category)
        if outcome == OUT_OF_RANGE and of_category == INTEGER:
            self.beyond_int64 |= 1 << 63 <= number < 1 << 64
        if self.outgrown():
            return START_AGAIN
        if outcome != STORED and (self.infers or outcome != BECAME_INFINITE):
            if self.deferred is None:
                self.deferred = refusal(outcome, number, dtype, self.operation, self.place(depth))
            if not self.infers:
                raise self.deferred
        self.open_lane()
        return DONE

    cdef int read_array(self, View* leaf, int depth, char* to) except -1:
        cdef View views[2]
        cdef int axis
        cdef bint fits = leaf.ndim == self.view.ndim - depth
        for axis in range(leaf.ndim):
            fits = fits and leaf.shape[axis] == self.view.shape[depth + axis]
        if not fits:
            raise self.ragged(depth, f"the shape {shape_of(leaf)}")
        if leaf.dtype != self.strong:
            self.note_strong(leaf.dtype)
            if self.outgrown():
                return START_AGAIN
        if leaf.dtype == self.view.dtype and is_contiguous(leaf) and size_of(leaf) < LARGE_ARRAY:
            memcpy(to, leaf.data, size_of(leaf) * itemsize(leaf.dtype))
            return DONE
        check_cast(leaf.dtype, self.view.dtype, self.operation)
        views[0].data, views[0].dtype, views[0].ndim = to, self.view.dtype, 0
        for axis in range(depth, self.view.ndim):
            append_axis(&views[0], self.view.shape[axis], self.view.strides[axis])
        views[1] = leaf[0]
        host_device().backend.map(COPY, self.view.dtype, views, 2)
        return DONE

    cdef int read_sequence(self, object node, int depth, char* to) except -1:
        cdef int64_t count = len(node), done = 0, step, width, run
        cdef PyObject** items
        cdef bint plain = type(node) is list or type(node) is tuple
        if depth == self.view.ndim or count != self.view.shape[depth]:
            raise self.ragged(depth, f"a sequence of length {count}")
        if not count and depth < self.view.ndim - 1:  # an empty array has set further axes
            raise self.ragged(depth, "an empty sequence")
        if self.empties is not None and count:
            if (id(node), depth) in self.empties:
                return DONE
            self.empties.add((id(node), depth))
            self.held.append(node)
        step, width = self.view.strides[depth], self.view.shape[self.view.ndim - 1]
        others = None if plain else iter(node)
        while done < count:
            self.until_signals -= 1
            if self.until_signals < 0:
                self.until_signals = SIGNAL_INTERVAL
                PyErr_CheckSignals()
            if not plain:
                item = next(others, self)
            elif length_of(<PyObject*>node) != count:  # an element's own code can do this
                item = self
            else:
                items = items_of(<PyObject*>node)
                if depth == self.view.ndim - 1:
                    run = min(count - done, SIGNAL_INTERVAL)
                    run = store_run(&self.lane, items + done, run, to + done * step)
                    done, self.until_signals = done + run, self.until_signals - run
                elif depth == self.view.ndim - 2 and width < 4096:
                    run = min(count - done, ROWS_AT_ONCE)
                    run = store_rows(&self.lane, items + done, run, width, to + done * step)
                    done, self.until_signals = done + run, self.until_signals - run * width
                if done == count:
                    break
                item = <object>items[done]
            if item is self:
                raise ValueError(
                    f"{self.operation}: the sequence{self.place(depth)} changed while it was read"
                )
            self.position[depth] = done
            if self.read_item(item, depth + 1, to + done * step) == START_AGAIN:
                return START_AGAIN
            done += 1
        return DONE

    cdef inline int read_item(self, object item, int depth, char* to) except -1:
        cdef PyObject* pointer = <PyObject*>item
        if depth == self.view.ndim and store_run(&self.lane, &pointer, 1, to):
            return DONE
        return self.read(item, depth, to)


cdef Storage read_nested(View* view, object data, int dtype, str operation, int floats):
    """Read `data` into new host memory, which `view` then describes. NO_DTYPE infers one."""
    cdef Reader reader = Reader.__new__(Reader)
    cdef Storage storage
    reader.view, reader.operation, reader.until_signals = view, operation, SIGNAL_INTERVAL
    reader.infers, reader.strong, reader.weak = dtype == NO_DTYPE, NO_DTYPE, NOT_A_SCALAR
    view.dtype, reader.floats = dtype, floats
    reader.discover(data)
    while True:
        if reader.infers:
            view.dtype = reader.inferred()
        storage = allocate(view, host_device(), operation)
        if not size_of(view):
            reader.empties, reader.held = set(), []
        reader.deferred = None
        reader.lane.numpy_scalars = NULL
        reader.open_lane()
        if reader.read(data, 0, view.data) == DONE:
            break
        storage = None  # before the next is allocated
    if reader.deferred is not None:
        try:
            raise reader.deferred
        finally:
            reader.deferred = None
    note_constant(storage)
    return storage
