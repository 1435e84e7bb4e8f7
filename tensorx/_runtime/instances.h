// Makes instances of a Python subclass as cheap as those of its native base.
#pragma once

#include <Python.h>

static destructor base_destructor;
static int (*recycle)(
    void* instance);  // true if it keeps the instance, for PyObject_Init to revive

static void destroy_instance(PyObject* instance) {
  PyTypeObject* type = Py_TYPE(instance);
  const bool watched = *(PyObject**)((char*)instance + type->tp_base->tp_weaklistoffset);
  if (watched || !recycle(instance)) base_destructor(instance);
  Py_DECREF(type);  // each instance of a Python class holds a reference to it
}

// For a class with empty __slots__, no operators of its own and no instances yet. Python gives
// such a class garbage collection that it cannot need, and looks its operators up on every use.
static void use_native_instances(PyTypeObject* type, int (*recycler)(void*)) {
  recycle = recycler;
  PyTypeObject* base = type->tp_base;
  *type->tp_as_number = *base->tp_as_number;
  if (PyType_IS_GC(base)) return;
  base_destructor = base->tp_dealloc;
  type->tp_flags &= ~Py_TPFLAGS_HAVE_GC;
  type->tp_dealloc = destroy_instance;
  type->tp_free = base->tp_free;
}
