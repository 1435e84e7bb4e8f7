"""Runs a matrix product that was planned once, with an epilogue on each block of its result."""

cimport cython
from libc.stdint cimport int64_t


cdef object without_unit_axes(object chain):
    kept = [axis for axis, size in enumerate(chain.shape) if size != 1]
    return chain._replace(
        shape=tuple([chain.shape[axis] for axis in kept]),
        reduced=(False,) * len(kept),
        positions=(0,) * len(kept),
        operands=tuple([
            operand._replace(strides=tuple([operand.strides[axis] for axis in kept]))
            for operand in chain.operands
        ]),
    )


@cython.final
@cython.auto_pickle(False)
cdef class ProductPass(Pass):
    cdef View views[3]
    cdef int semiring, dtype
    cdef bint stages  # whether it is a stack that is copied first, and so has no plan
    cdef MatmulJob job
    cdef bint is_small  # whether one short call of the kernel, on `step`, does everything
    cdef ProductJob step
    cdef ChainPass epilogue
    cdef bint by_blocks  # whether the epilogue runs within the job, rather than after it
    cdef bint skips_c  # whether a buffer may stand in for c

    def __cinit__(self, object product):
        cdef int i
        self.semiring, self.dtype = kernel_id(product.semiring), code_of(product.dtype)
        for i in range(3):
            self.views[i].dtype = code_of(product.operands[i].dtype)
            for size, stride in zip(product.shapes[i], product.operands[i].strides):
                append_axis(&self.views[i], size, stride)
        self.stages = stages_stack(self.semiring, self.dtype, self.views)
        if not self.stages:
            plan_matmul(&self.job, self.semiring, self.dtype, self.views)
            self.find_shortcut()
        if product.epilogue is not None:
            self.add_epilogue(product.epilogue, product.keeps)

    cdef void find_shortcut(self) noexcept:
        cdef const MatmulJob* job = &self.job
        cdef const Axis* batch = innermost(&job.batches.plan)
        cdef ProductJob* step = &self.step
        self.is_small = (
            job.direct[A] and job.direct[B] and job.direct[C] and job.k == job.depth
            and job.splits == 1 and job.batches.count == 1 and not job.pairs
            and job.nanoseconds < SERIAL_NANOSECONDS
        )
        if not self.is_small:
            return
        step.m, step.n, step.k, step.batch = job.m, job.n, job.k, batch.size
        step.a = Tile(NULL, job.tiles[A].row, job.size)
        step.c = Tile(NULL, job.tiles[C].row, job.size)
        step.a_batch, step.b_batch = batch.strides[A], batch.strides[B]
        step.c_batch = batch.strides[C]
        prepare_b(job, step, job.tiles[B], job.k, job.n, NULL, NULL)

    cdef int add_epilogue(self, object chain, bint keeps) except -1:
        cdef MatmulJob* job = &self.job
        self.by_blocks = (
            not (self.stages or self.is_small or job.transposed) and job.splits == 1
            and chain.shape == (job.m, job.n) and self.views[C].ndim == 2 and min(job.m, job.n) > 1
        )
        self.epilogue = prepare_chain(chain if self.by_blocks else without_unit_axes(chain))
        if not self.by_blocks:
            return 0
        job.nanoseconds += self.epilogue.nanoseconds
        job.epilogue.layout = &self.epilogue.layout
        if job.direct[C] and not job.pairs:
            bands = EPILOGUE_BYTES // (BAND * job.n * job.size)
            job.epilogue.rows = min(max(bands, 2) * BAND, STAGED_ROWS)
            self.skips_c = (
                not keeps and job.k == job.depth and job.m > 2 * job.epilogue.rows
                and job.tiles[C].row == job.n * job.size and job.tiles[C].row <= EPILOGUE_BYTES
                and all([step.store != 0 for step in chain.steps])
            )
        return 0

    cdef int run(self, char** operands) except -1:
        cdef ProductJob step
        if self.is_small:
            step = self.step
            step.c.data, step.a.data = operands[C], operands[A + self.job.transposed]
            step.b.data = operands[B - self.job.transposed]
            (self.job.kernel.dot if self.job.dots else self.job.kernel.multiply)(&step)
        elif self.stages:
            self.run_stack(operands)
        else:
            self.run_blocks(operands)
        if self.epilogue is None or self.by_blocks:
            return 0
        return self.epilogue.run(operands + 3)

    cdef int run_stack(self, char** operands) except -1:
        cdef View views[3]
        cdef int i
        for i in range(3):
            copy_view(&views[i], &self.views[i])
            views[i].data = operands[i]
        return run_products(self.semiring, self.dtype, views)

    cdef int run_blocks(self, char** operands) except -1:
        cdef MatmulJob job = self.job
        job.tiles[C].data, job.tiles[A].data = operands[C], operands[A + job.transposed]
        job.tiles[B].data = operands[B - job.transposed]
        cdef int64_t scratch = share_matmul(&job)
        if self.by_blocks and job.symmetric:
            launch_matmul(&job, scratch)
            return self.epilogue.run(operands + 3)
        if self.by_blocks:
            job.epilogue.operands, job.epilogue.scratch = operands + 3, round_up(scratch, LINE)
            scratch = round_up(job.epilogue.scratch + self.epilogue.scratch_bytes, LINE)
            if self.skips_c and not self.names_c_again(operands + 3):
                job.epilogue.buffer = scratch
                scratch += job.epilogue.rows * job.tiles[C].row
        return launch_matmul(&job, scratch)

    cdef bint names_c_again(self, char** operands) noexcept:
        cdef int i
        for i in range(1, self.epilogue.layout.operands):
            if operands[i] == operands[0]:
                return True
        return False
