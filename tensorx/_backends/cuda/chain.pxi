"""Launches a chain as one kernel; or twice, if a reduction's lines are few and long."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from math import prod


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    cdef struct ChainHead:
        char* partials
        int64_t lines, bundles
        Teams teams
        int segments
        int second "pass"

cdef enum:
    MAX_WORDS = 512  # of a kernel's argument
    MAX_LAYERS = 65535
    CONSTANT_BYTES = 16


@cython.final
@cython.auto_pickle(False)
cdef class CudaPass(Pass):
    cdef Launcher launcher
    cdef tuple template
    cdef ChainHead head
    cdef bytes tail  # what follows the head and the addresses
    cdef bytes constant_sizes
    cdef int first_constant  # its offset in the tail
    cdef int operands, reductions

    cdef int run(self, char** operands) except -1:
        cdef int64_t words[MAX_WORDS]
        cdef ChainHead* head = <ChainHead*>&words[0]
        cdef char* rest = <char*>(head + 1) + self.operands * sizeof(char*)
        head[0] = self.head
        memcpy(head + 1, operands, self.operands * sizeof(char*))
        memcpy(rest, <const char*>self.tail, len(self.tail))
        cdef int i
        for i in range(len(self.constant_sizes)):
            memcpy(
                rest + self.first_constant + i * CONSTANT_BYTES, operands[self.operands + i],
                (<const char*>self.constant_sizes)[i],
            )
        cdef Launch launch = Launch(
            head, rest - <char*>head + len(self.tail), NULL, 0, 1,
            count_blocks(head.lines, head.teams), head.segments,
        )
        if self.reductions and head.segments > 1:
            _partials = self.launcher.scratch(
                head.lines * head.segments * self.reductions * STATE_BYTES, &head.partials
            )
            self.launcher.launch(self.template, &launch)
            head.second, head.teams = True, Teams(min(bits_to_count(head.segments), 8), False)
            launch.blocks, launch.layers = count_blocks(head.lines, head.teams), 1
        return self.launcher.launch(self.template, &launch)


def _spelt(DType dtype not None):
    return cuda_type(dtype.code)


cdef Pass prepare_chain(Launcher launcher, object chain):
    cdef CudaPass work = CudaPass()
    cdef ChainHead* head = &work.head
    work.launcher, work.operands = launcher, len(chain.operands)
    work.reductions = sum([step.reducer is not None for step in chain.steps])
    # Without a reduction, everything is one line.
    along = [not work.reductions or reduced for reduced in chain.reduced]
    kept = [axis for axis, is_along in enumerate(along) if not is_along]
    line = [axis for axis, is_along in enumerate(along) if is_along]
    cdef bint across = bool(along) and not along[len(along) - 1]
    widest = max([dtype.itemsize for dtype, strides in chain.operands if any(strides)] or [16])
    width = 1 if across else min(16 // widest, 8)
    sizes = [chain.shape[axis] for axis in line] or [1]
    head.lines = prod([chain.shape[axis] for axis in kept])
    head.bundles = prod(sizes) // sizes[len(sizes) - 1] * ceil_divide(sizes[len(sizes) - 1], width)
    if work.reductions:
        inner = chain.shape[len(along) - 1] if across else 0
        head.teams = teams_for(inner, head.lines, head.bundles, widest)
        blocks = count_blocks(head.lines, head.teams)
        head.segments = 1 if chain.resident else count_segments(blocks, head.bundles, head.teams)
    else:
        head.teams = Teams(bits_to_count(THREADS), False)
        head.segments = min(ceil_divide(head.bundles, 2 * THREADS), <int64_t>MAX_LAYERS)
    geometry, options = arguments_of(chain, kept, line)
    work.tail = geometry + bytes(CONSTANT_BYTES * len(chain.constants)) + options
    work.first_constant = len(geometry)
    work.constant_sizes = bytes([dtype.itemsize for dtype in chain.constants])
    if sizeof(ChainHead) + work.operands * sizeof(char*) + len(work.tail) > 8 * MAX_WORDS:
        raise Unfusable
    work.template = ("Chain", body_of(chain, len(kept), len(sizes), width, _spelt))
    return work
