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

// Freed instances are used again, which spares small operations the allocator. The GIL guards them.
#ifdef __SANITIZE_ADDRESS__
constexpr int kMaxFreeInstances = 0;
#else
constexpr int kMaxFreeInstances = 64;
#endif
static void* free_instances[kMaxFreeInstances + 1];
static int free_count;

static PyObject* allocate_instance(PyTypeObject* type, Py_ssize_t items) {
  if (!free_count) return PyType_GenericAlloc(type, items);
  void* memory = memset(free_instances[--free_count], 0, type->tp_basicsize);
  return PyObject_Init((PyObject*)memory, type);
}

static void free_instance(void* instance) {
  if (free_count == kMaxFreeInstances) return PyObject_Free(instance);
  free_instances[free_count++] = instance;
}

// For a class with empty __slots__, no operators of its own and no instances yet. Python gives
// such a class garbage collection that it cannot need, and looks its operators up on every use.
static void use_native_instances(PyTypeObject* type, int (*recycler)(void*)) {
  recycle = recycler;
  PyTypeObject* base = type->tp_base;
  *type->tp_as_number = *base->tp_as_number;
  if (PyType_IS_GC(base)) return;
  if (!base_destructor) base_destructor = base->tp_dealloc;  // the bases share one layout
  type->tp_flags &= ~Py_TPFLAGS_HAVE_GC;
  type->tp_dealloc = destroy_instance;
  type->tp_alloc = allocate_instance;
  type->tp_free = free_instance;
}

// As NumPy's array does, the class matches sequence patterns and is not `Hashable`. Its slot stays,
// since an element that has a gradient or lies on a GPU stands for a scalar, which has a hash.
static int pass_for_numpy_array(PyTypeObject* type) {
  type->tp_flags |= Py_TPFLAGS_SEQUENCE;
  const int outcome = PyDict_SetItemString(type->tp_dict, "__hash__", Py_None);
  PyType_Modified(type);
  return outcome;
}
