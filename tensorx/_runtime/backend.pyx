"""What a device must implement.

A back end gets validated views, the output first, and writes into the output. It casts between
each view's dtype and the one it computes in, but never promotes or broadcasts. An input overlaps
the output only in `map` and `scan`, and then element for element.
"""

cimport cython


@cython.auto_pickle(False)
cdef class Backend:
    cdef char* allocate(self, int64_t nbytes, bint zeroed) except NULL:
        raise NotImplementedError

    cdef void release(self, char* data, int64_t nbytes) noexcept:
        pass

    cdef int transfer(self, char* to, const char* source, int64_t nbytes) except -1:
        """Copy bytes between this device and another, and wait until that is done."""
        raise NotImplementedError

    cdef int map(
        self, int functor, int dtype, const View* views, int count, int constants=0
    ) except -1:
        """Apply a functor of _scalar/ops to inputs of the output's shape, cast to `dtype`.

        Bit i of `constants` says that views[i] repeats one element in the host's memory.
        """
        raise NotImplementedError

    cdef int iota(self, const View* out, Number start, Number step, bint whole) except -1:
        """Fill a vector with start + i * step, computed in int64 if `whole`, else in float64."""
        raise NotImplementedError

    cdef int reduce(self, const Reduction* reduction, const View* views, int count) except -1:
        """Reduce one or two inputs. The output has their rank, with size 1 on reduced axes."""
        raise NotImplementedError

    cdef int scan(self, int scanner, const View* views, int axis) except -1:
        """Write the running values along `axis`, accumulating in the output's dtype or wider."""
        raise NotImplementedError

    cdef int matmul(self, int semiring, int dtype, const View* views) except -1:
        """Multiply stacks of matrices, none empty, whose leading sizes are equal."""
        raise NotImplementedError


cdef list names = [b"copy"]
cdef dict identifiers = {"copy": COPY}


cdef int kernel_id(str name) except -1:
    """A small number for the name of a functor, reducer, scanner or semiring."""
    if name not in identifiers:
        if len(names) == MAX_KERNELS:
            raise RuntimeError(f"more than {MAX_KERNELS} kernels are named")
        identifiers[name] = len(names)
        names.append(name.encode())
    return identifiers[name]


cdef bytes kernel_name(int identifier):
    return names[identifier]
