"""Turns the plan of a chain into the tables that chain.pxi runs."""

cimport cython
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset
from libcpp.vector cimport vector

cdef enum:
    STACK_SPILL_BYTES = 2048
    STEP_COST = 1000  # of starting a step on a tile, in bytes moved


cdef inline int code_of(object dtype) except -1:
    return (<DType?>dtype).code


@cython.final
@cython.auto_pickle(False)
cdef class ChainPass(Pass):
    cdef Layout layout
    cdef vector[Cut] cuts
    cdef vector[int64_t] strides
    cdef vector[Tile] tiles
    cdef vector[Instruction] instructions
    cdef Code code
    cdef Generated whole  # not null if one short call of it does everything
    cdef int64_t whole_rows, whole_bytes
    cdef int64_t scratch_bytes
    cdef double nanoseconds

    def __cinit__(self, object chain, object plan):
        cdef Layout* layout = &self.layout
        cdef double cost = plan.cost
        if plan.entries:
            self.code = Code(plan.code)
        self.cut_axes(chain, plan)
        self.lay_out(chain, plan)
        for work, places in plan.instructions:
            if work in plan.entries:
                self.add_generated(plan, work, places)
            else:
                cost += self.add_step(plan, work, places)
        layout.instructions, layout.length = self.instructions.data(), self.instructions.size()
        if layout.panels * layout.runs > 1 and plan.prefetches:
            self.share_prefetching(plan)
        self.nanoseconds = 0.01 * plan.size * cost
        self.scratch_bytes = (
            layout.address_bytes + layout.spill_bytes + layout.register_bytes
            + (STAGES + 1) * layout.buffer + layout.state_bytes
            + (2 * layout.lines * CHAIN_RESULT_BYTES if layout.state_bytes else 0)
        )
        self.find_shortcut()

    cdef int cut_axes(self, object chain, object plan) except -1:
        cdef Layout* layout = &self.layout
        cdef Cut cut
        row_axis, column_axis, layout.height, layout.width, layout.flat = plan.tiling
        layout.panels = layout.runs = 1
        for axis in sorted(range(len(chain.shape)), key=chain.reduced.__getitem__):
            cut.size = chain.shape[axis]
            cut.role = (axis == row_axis) + 2 * (axis == column_axis)
            cut.step = (1, layout.height, layout.width)[cut.role]
            cut.count = ceil_divide(cut.size, cut.step)
            self.cuts.push_back(cut)
            for operand in chain.operands:
                self.strides.push_back(operand.strides[axis])
            self.strides.push_back(chain.positions[axis])
            if not chain.reduced[axis]:
                layout.panels *= cut.count
                continue
            layout.runs *= cut.count
            if cut.role:
                layout.position_step = chain.positions[axis]
        layout.chunks, layout.lines, layout.by_rows = plan.chunks, plan.lines, plan.by_rows
        layout.cuts, layout.strides = self.cuts.data(), self.strides.data()
        layout.ndim, layout.operands = self.cuts.size(), len(chain.operands)
        return 0

    cdef int lay_out(self, object chain, object plan) except -1:
        cdef Layout* layout = &self.layout
        cdef int64_t offset
        for offset, (row, column) in zip(plan.offsets, plan.strides):
            self.tiles.push_back(Tile(<char*>offset, row, column))
        layout.tiles, layout.places = self.tiles.data(), self.tiles.size()
        layout.first_register, layout.streams = chain.first_step, plan.streams
        layout.address_bytes = round_up(layout.places * sizeof(char*), 64)
        layout.spill_bytes, layout.register_bytes = plan.spill_bytes, plan.register_bytes
        return 0

    cdef Instruction* new_instruction(self) except NULL:
        self.instructions.resize(self.instructions.size() + 1)
        cdef Instruction* added = &self.instructions.back()
        memset(added, 0, sizeof(Instruction))
        added.fetched = -1
        return added

    cdef int add_generated(self, object plan, object body, tuple places) except -1:
        cdef Instruction* added = self.new_instruction()
        added.generated = <Generated>(self.code.start + <int64_t>plan.entries[body])
        added.itemsize, added.joins = body.size, plan.joins(places)
        return 0

    cdef double add_step(self, object plan, object step, tuple places) except -1:
        """Returns the estimated cost of an element, in bytes moved."""
        cdef Instruction* added = self.new_instruction()
        cdef Layout* layout = &self.layout
        cdef list dtypes = plan.dtypes
        cdef int i, to = code_of(dtypes[places[0]]), source = code_of(dtypes[places[1]])
        cdef int effort = 1, widest = 0
        cdef Tile tile
        added.count, added.per_line = len(places), step.per_line
        added.streams = plan.streams and places[0] < layout.operands and not step.per_line
        if step.reducer is not None:
            added.reducer = reduce_kernel(kernel_id(step.kernel), code_of(step.dtype))
            added.options = ReduceOptions(step.reducer[0], step.reducer[1], step.reducer[2])
            added.state, effort = layout.state_bytes, 2 * added.reducer.effort
            layout.state_bytes += layout.lines * added.reducer.state_size
            to, source = added.reducer.result_dtype, added.reducer.dtype
        elif step.kernel != "copy":
            added.kernel = map_kernel(kernel_id(step.kernel), code_of(step.dtype))
        elif to != source or added.streams:
            added.kernel = loops.find_cast(to, source)
        joins = not step.per_line and plan.joins(places)
        added.direct = added.kernel != NULL and (step.per_line or joins or not layout.flat)
        for i in range(added.count):
            added.places[i] = places[i]
            tile = self.tiles[places[i]]
            if step.per_line and layout.by_rows:
                tile = flipped(tile)
            added.row_strides[i], added.column_strides[i] = tile.row, tile.column
            wanted = added.kernel.dtypes[i] if added.kernel else source if i else to
            own = code_of(dtypes[places[i]])
            added.channels[i] = channel_in(own, wanted) if i else channel_out(own, wanted)
            if added.channels[i].cast or tile.column not in (0, added.channels[i].itemsize):
                added.direct = False
            widest = max(widest, added.channels[i].itemsize, added.channels[i].kernel_itemsize)
        added.joins = joins and added.direct
        cdef int64_t rows = layout.height, columns = layout.width
        if step.per_line and not added.reducer:
            rows, columns = 1, rows if layout.by_rows else columns
        if added.reducer or added.kernel and not added.direct:
            layout.buffer = max(layout.buffer, buffer_bytes(rows, columns, widest))
        if added.kernel:
            effort = added.kernel.effort
        cdef double cost = effort * added.channels[1].kernel_itemsize * rows * columns + STEP_COST
        return cost / (layout.height * layout.width)

    cdef int share_prefetching(self, object plan) except -1:
        """Keep memory busy during the steps, first those that would not touch it themselves."""
        cdef Instruction* step
        cdef int i
        spans, free = list(plan.spans), []
        for i, (_, places) in enumerate(plan.instructions):
            step = &self.instructions[i]
            if step.streams:
                spans[step.places[0]] = 0
            if step.direct and not step.per_line:
                free.append((sum([spans[place] for place in places if place < len(spans)]), i))
        wanted = [operand for operand, span in enumerate(spans) if span]
        for operand, (_, i) in zip(wanted, sorted(free)):
            self.instructions[i].fetched, self.instructions[i].span = operand, spans[operand]
        return 0

    cdef void find_shortcut(self) noexcept:
        cdef const Layout* layout = &self.layout
        if layout.length != 1 or layout.panels * layout.runs > 1:
            return
        if layout.places > layout.first_register or layout.spill_bytes > STACK_SPILL_BYTES:
            return
        if self.nanoseconds < SERIAL_NANOSECONDS:
            self.whole, self.whole_rows = layout.instructions.generated, layout.height
            self.whole_bytes = layout.width * layout.instructions.itemsize
            if layout.instructions.joins:
                self.whole_rows, self.whole_bytes = 1, layout.height * self.whole_bytes

    cdef int run(self, char** operands) except -1:
        cdef char spills[STACK_SPILL_BYTES + 64]
        if not self.whole:
            return self.run_tiles(operands)
        cdef char* aligned = &spills[0] + (-<uintptr_t>&spills[0] & 63)
        self.whole(operands, self.whole_rows, self.whole_bytes, aligned)
        return 0

    cdef int run_tiles(self, char** operands) except -1:
        cdef const Layout* layout = &self.layout
        cdef ChainJob job = ChainJob(layout, operands, NULL)
        cdef int64_t tasks = layout.panels * layout.chunks, scratch = self.scratch_bytes
        if layout.chunks == 1:
            return run_job(run_chain_tasks, &job, tasks, self.nanoseconds, scratch)
        job.partials = allocate_block(tasks * layout.state_bytes)
        try:
            run_job(run_chain_tasks, &job, tasks, self.nanoseconds, scratch)
            return run_job(
                merge_chain_chunks, &job, layout.panels, 0.5 * tasks * layout.lines, scratch
            )
        finally:
            release_block(job.partials, tasks * layout.state_bytes)


cdef ChainPass prepare_chain(object chain):
    from tensorx._backends.cpu.chain_plan import ChainPlan  # here, to keep `import tensorx` quick

    try:
        return ChainPass(chain, ChainPlan(chain, CODE_TARGET))
    except OSError:
        return ChainPass(chain, ChainPlan(chain, None))
