"""What stands before each public function, and turns aside the calls that are not plain.

Those have a tensor with names, or an `Intercepting` argument. Plain calls pass straight through,
with no tuple or dict made.
"""

cimport cython
from cpython.object cimport PyObject, PyTypeObject

from .names cimport is_named


cdef extern from *:
    """
    static void use_vectorcall(PyTypeObject* type, Py_ssize_t offset) {
      type->tp_vectorcall_offset = offset;
      type->tp_call = PyVectorcall_Call;
      type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR;
    }
    """
    void use_vectorcall(PyTypeObject*, Py_ssize_t offset)
    object PyMethod_New(object function, object instance)
    Py_ssize_t PyVectorcall_NARGS(size_t)
    object PyObject_Vectorcall(object, PyObject**, size_t, PyObject* keywords)


@cython.auto_pickle(False)
cdef class Intercepting:
    """A base for values that take over a call, through `_intercept(gate, arguments, options)`."""


@cython.final
@cython.auto_pickle(False)
cdef class Gate:
    cdef void* entry
    cdef readonly object function, with_names
    cdef readonly str path  # by which the public name is found
    cdef bint opens_lists
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, function, str path not None, with_names, bint opens_lists):
        self.entry, self.function, self.path = <void*>enter, function, path
        self.with_names, self.opens_lists = with_names, opens_lists
        self.__wrapped__, self.__module__ = function, path.partition(":")[0]
        self.__name__, self.__qualname__ = function.__name__, function.__qualname__
        self.__doc__ = function.__doc__

    def __call__(self):
        """Only makes the class callable: `enter` takes its place."""

    def __get__(self, instance, _owner):
        return self if instance is None else PyMethod_New(self, instance)

    def __repr__(self):
        return f"<function {self.path.replace(':', '.')}>"

    def __reduce__(self):
        from pkgutil import resolve_name

        return resolve_name, (self.path,)


cdef inline bint is_unusual(object value) noexcept:
    return is_named(value) or isinstance(value, Intercepting)


cdef object enter(Gate gate, PyObject** values, size_t flagged_count, PyObject* keywords):
    cdef Py_ssize_t i, count = PyVectorcall_NARGS(flagged_count)
    cdef PyObject* found = NULL
    for i in range(count + (len(<tuple>keywords) if keywords else 0)):
        if is_unusual(<object>values[i]):
            found = values[i] if not found or is_named(<object>found) else found
        elif gate.opens_lists and type(<object>values[i]) in (list, tuple):
            for item in <object>values[i]:
                if is_unusual(item) and (not found or is_named(<object>found)):
                    found = <PyObject*>item
    if not found:
        return PyObject_Vectorcall(gate.function, values, flagged_count, keywords)
    unusual = <object>found
    arguments = tuple([<object>values[i] for i in range(count)])
    options = {}
    for i in range(len(<tuple>keywords) if keywords else 0):
        options[(<tuple>keywords)[i]] = <object>values[count + i]
    if is_named(unusual):
        return gate.with_names(gate, arguments, options)
    return unusual._intercept(gate, arguments, options)


cdef Gate sample = Gate(len, ":", None, False)
use_vectorcall(<PyTypeObject*>Gate, <char*>&sample.entry - <char*><void*>sample)
