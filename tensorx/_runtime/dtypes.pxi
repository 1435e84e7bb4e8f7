"""The 15 dtypes, their spellings and their promotion."""

cimport cython
cimport numpy as cnp

import numpy as np

cnp.import_array()


@cython.final
cdef class DType:
    """The class of `tensorx.float32` and the other dtypes, for annotations and `isinstance`.

    A dtype has a `name`, an `itemsize` in bytes, and a `kind`, which is NumPy's letter: b, i, u, f
    or c. It equals its other spellings, so `x.dtype == "float32"` and `x.dtype == numpy.float32`.
    """

    __module__ = "tensorx._runtime.dtypes"  # where pickles look for the instances

    def __cinit__(self, code=None, name=None, kind=None):
        if dtypes is not None:
            raise TypeError("dtypes cannot be created; use tensorx.float32 and its kin")
        self.code, self.name, self.kind, self.itemsize = code, name, kind, itemsize(code)

    @property
    def dtype(self):
        """NumPy's equivalent, which is how `numpy.dtype()` accepts this object."""
        if self.code != BFLOAT16:
            return descriptor_of(self.code)
        try:
            import ml_dtypes
        except ImportError:
            raise TypeError(
                "NumPy has no bfloat16: install ml_dtypes, or use astype(tensorx.float32)"
            ) from None
        return np.dtype(ml_dtypes.bfloat16)

    @property
    def __class__(self):
        """So that `isinstance` takes it for NumPy's, without which xarray has no missing value."""
        return DType if self.code == BFLOAT16 else type(descriptor_of(self.code))

    @property
    def type(self):
        """NumPy's type for one element."""
        return self.dtype.type

    @property
    def char(self):
        """NumPy's character code, by which SciPy chooses its sparse kernels."""
        return self.dtype.char

    @property
    def hasobject(self):
        """False: elements are never Python objects."""
        return False

    def __eq__(self, other):
        if type(other) is DType:
            return self is other
        if isinstance(other, cnp.dtype):
            return other.isnative and code_of_numpy(other) == self.code
        try:
            return parse_dtype(other, "") == self.code
        except TypeError:
            return NotImplemented

    def __hash__(self):
        return hashes[self.code]

    def __repr__(self):
        return f"tensorx.{self.name}"

    def __str__(self):
        return self.name

    def __reduce__(self):
        return self.name

cdef tuple dtypes = None
dtypes = tuple([
    DType(code, name, "f" if name == "bfloat16" else name[0])
    for code, name in enumerate(
        "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
        "float16 bfloat16 float32 float64 complex64 complex128".split()
    )
])
DTYPES = {dtype.name: dtype for dtype in dtypes}
# Those of NumPy's scalar types, because numpy.isdtype looks for a dtype in a set of them.
cdef list hashes = [hash(getattr(np, name, name)) for name in DTYPES]
cdef list descriptors = [  # NumPy's dtypes; that of bfloat16 is made when it is first needed
    None if name == "bfloat16" else np.dtype(name) for name in DTYPES
]


cdef DType dtype_of(int code):
    return <DType>dtypes[code]


cdef inline cnp.dtype descriptor_of(int code):
    if descriptors[code] is None:
        descriptors[code] = dtype_of(code).dtype
    return <cnp.dtype>descriptors[code]


cdef int code_of_numpy(object descriptor) except -2:
    """The code of a numpy.dtype in either byte order, or NO_DTYPE."""
    cdef cnp.dtype described = <cnp.dtype>descriptor
    cdef int number = described.type_num, size = described.itemsize
    cdef int step = (size > 1) + (size > 2) + (size > 4)
    if number == cnp.NPY_BOOL:
        return BOOL
    if cnp.PyTypeNum_ISINTEGER(number):
        return (INT8 if cnp.PyTypeNum_ISSIGNED(number) else UINT8) + step
    if number == cnp.NPY_FLOAT or number == cnp.NPY_DOUBLE:
        return FLOAT32 if size == 4 else FLOAT64
    if number == cnp.NPY_CFLOAT or number == cnp.NPY_CDOUBLE:
        return COMPLEX64 if size == 8 else COMPLEX128
    if number == cnp.NPY_FLOAT16:
        return FLOAT16
    return BFLOAT16 if descriptor.type.__name__ == "bfloat16" else NO_DTYPE


cdef int parse_dtype(object dtype, str operation) except -1:
    cdef int code = NO_DTYPE
    if type(dtype) is DType:
        return (<DType>dtype).code
    if isinstance(dtype, str) and dtype in DTYPES:
        return (<DType>DTYPES[dtype]).code
    if isinstance(dtype, (str, type, np.dtype)):
        try:
            code = code_of_numpy(np.dtype(dtype))
        except (TypeError, ValueError, SyntaxError):
            pass
    if code == NO_DTYPE:
        raise TypeError(f"{operation}: {dtype!r} is not one of the dtypes {', '.join(DTYPES)}")
    return code


cdef int promote(int a, int b, str operation) except -1:
    if a > b:
        a, b = b, a
    if category(b) == COMPLEX and category(a) == FLOATING:
        return max(b, complex_of(a))
    if a == FLOAT16 and b == BFLOAT16:
        return FLOAT32
    if not is_signed(a) or not UINT8 <= b <= UINT64:
        return b
    if b == UINT64:
        raise TypeError(
            f"{operation}: no dtype holds both {dtype_of(a)} and uint64; cast one with astype"
        )
    return max(a, b - UINT8 + INT16)


def as_dtype(dtype, str operation):
    """Return the dtype that a dtype, a name or a NumPy dtype stands for."""
    return dtype_of(parse_dtype(dtype, operation))


def promote_types(DType a not None, DType b not None, str operation):
    return dtype_of(promote(a.code, b.code, operation))
