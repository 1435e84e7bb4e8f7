"""A property that explains itself when it is called like a method."""

cimport cython
from cpython.object cimport PyObject, PyTypeObject

from tensorx._runtime.hints.attributes import add_guesses
from tensorx._runtime.hints.table import CALLED


cdef extern from *:
    """
    // With this flag Python runs `x.name(...)` as `descriptor(x, ...)`, and skips `__get__`.
    static void take_method_calls(PyTypeObject* type) {
      type->tp_flags |= Py_TPFLAGS_METHOD_DESCRIPTOR;
    }
    static PyObject* read_descriptor(PyObject* descriptor, PyObject* instance, PyObject* owner) {
      return Py_TYPE(descriptor)->tp_descr_get(descriptor, instance, owner);
    }
    """
    void take_method_calls(PyTypeObject*)
    object read_descriptor(object descriptor, PyObject* instance, object owner)


@cython.final
@cython.auto_pickle(False)
cdef class Uncallable:
    """Reads as the property does. `x.name()` is a TypeError with the message."""

    cdef object wrapped
    cdef str message

    def __cinit__(self, wrapped, str message not None):
        if not hasattr(type(wrapped), "__get__"):
            raise TypeError(f"expected a property, not {type(wrapped).__name__}")
        self.wrapped, self.message = wrapped, message

    def __get__(self, instance, owner):
        if instance is None:
            return self.wrapped
        return read_descriptor(self.wrapped, <PyObject*>instance, owner)

    def __set__(self, instance, value):
        self.wrapped.__set__(instance, value)

    def __call__(self, *_arguments, **_options):
        raise TypeError(self.message)


take_method_calls(<PyTypeObject*>Uncallable)


def explain_attributes(type tensor not None, str names=None):
    """Give a class errors that say how to spell what other libraries' tensors have."""
    add_guesses(tensor, names)
    for name, hint in CALLED.items():
        setattr(tensor, name, Uncallable(getattr(tensor, name), f"{name}: not a method; {hint}"))
