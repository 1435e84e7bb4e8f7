"""What a device must implement.

A back end gets validated views, the output first, and writes into the output. It casts between
each view's dtype and the one it computes in, but never promotes or broadcasts. An input overlaps
the output only in `map` and `scan`, and then element for element. No view given to `sort`
or to the methods after it is empty.
"""

cimport cython


@cython.auto_pickle(False)
cdef class Pass:
    """Work that is ready to run, on any number of threads at once."""

    cdef int run(self, char** operands) except -1:
        raise NotImplementedError


@cython.auto_pickle(False)
cdef class Backend:
    cdef char* allocate(self, int64_t nbytes, bint zeroed) except NULL:
        raise NotImplementedError

    cdef char* reserve(self, int64_t nbytes) except NULL:
        """Give addresses with no memory behind them, for a value that fusion may never store."""
        raise MemoryError

    cdef void release(self, char* data, int64_t nbytes) noexcept:
        pass

    cdef int transfer(self, char* to, const char* source, int64_t nbytes) except -1:
        """Copy bytes between this device and another, and wait until that is done."""
        raise NotImplementedError

    cdef int map(
        self, int functor, int dtype, const View* views, int count, int constants=0
    ) except -1:
        """Apply a functor of _backends/scalar/ops to inputs of the output's shape, cast to `dtype`.

        Bit i of `constants` says that views[i] repeats one element in the host's memory. A call
        that `is_masked_copy` must not store the elements that it leaves as they are.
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

    cdef int sort(self, const Sorting* sorting) except -1:
        """Write the first `kept` elements of each stably sorted row, and their int64 positions.

        Values keep their bits, though a true bool may become 1. The dtype is not complex. All NaNs
        are equal and greater than any number, and -0 equals 0. Equal elements keep their order in
        both directions.
        """
        raise NotImplementedError

    cdef int search_sorted(self, const View* views, bint right) except -1:
        """Count the elements of views[1] that are less than each of views[2], or not greater.

        All three are contiguous vectors, and the output is int64. The inputs share a dtype that
        is not complex, and compare as in `sort`. If views[1] is not in rising order, a result
        may be anything from 0 up to its size.
        """
        raise NotImplementedError

    cdef int gather(self, const View* views, Lookup lookup) except -1:
        """Give each element of the output the one that lies index * step beyond the source's.

        The views are out, source and index, in one shape. The output is row-major and has the
        source's dtype, and the index is int64. Returns 1 if an index is out of range: it is not
        followed, and the output is void.
        """
        raise NotImplementedError

    cdef int scatter(self, int functor, const View* views, int axis, Lookup lookup) except -1:
        """t = functor(t, source) for the t that lies index * step beyond the target's element.

        The views are target, source and index, in one shape. Only positions that differ on `axis`
        alone can name the same element, and they take effect in order. The caller has checked the
        indices; one that is out of range all the same is not followed. The functor is COPY, add,
        multiply, maximum or minimum. The last four never get bools or 16-bit floats. Target and
        source share a dtype, but for add and multiply a floating target is in double precision.
        """
        raise NotImplementedError

    cdef int compact(self, const View* views, int count) except -1:
        """Write in order the elements of views[2] at which the bools of views[1] are true.

        If `count` is 2, write those positions instead, as int64. All are contiguous vectors, and
        the output has the size that the caller counted. Nothing is written beyond it, even if
        another thread has changed the mask since.
        """
        raise NotImplementedError

    cdef bint has_fused(self, int kernel, int dtype) except -1:
        """Only convolution and pooling kernels are optional: their callers ask first."""
        return False

    cdef int fused(self, const FusedLaunch* launch) except -1:
        """Run a fused kernel, or raise TypeError unless `has_fused`."""
        raise NotImplementedError

    cdef Pass prepare(self, object chain):
        """Plan a `Chain`, `Product` or `ScalarProgram` of chain.py, or raise `Unfusable`."""
        raise NotImplementedError

cdef list names = [b"copy"]
cdef dict identifiers = {"copy": COPY}


cdef int kernel_id(str name) except -1:
    """A small number for the name of a functor, reducer, scanner, semiring or fused kernel."""
    if name not in identifiers:
        if len(names) == MAX_KERNELS:
            raise RuntimeError(f"more than {MAX_KERNELS} kernels are named")
        identifiers[name] = len(names)
        names.append(name.encode())
    return identifiers[name]


cdef bytes kernel_name(int identifier):
    return names[identifier]

cdef int WHERE = kernel_id("where")


cdef bint is_masked_copy(int functor, const View* views) noexcept:
    """Whether a map is where(mask, source, target, out=target), with no cast."""
    if functor != WHERE or views[1].dtype != BOOL or views[2].dtype != views[0].dtype:
        return False
    return same_elements(&views[0], &views[3])
