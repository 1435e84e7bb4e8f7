"""Runs all the steps of a chain on one tile before it goes to the next.

As in a plain reduction, the results are cut into panels and the reduced axes into runs. Without a
reduction, each tile is a panel.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef enum:
    STAGES = 4
    POLL_TILES = 16
    CHAIN_RESULT_BYTES = 16  # the widest that a reducer gives


cdef struct Cut:  # of one axis
    int64_t size, step, count
    int role  # 1 for the rows, 2 for the columns


cdef struct Instruction:
    const MapKernel* kernel  # null to move the bits
    const ReduceKernel* reducer
    ReduceOptions options
    Channel channels[STAGES]
    int places[STAGES]
    int64_t row_strides[STAGES]
    int64_t column_strides[STAGES]
    int count
    bint per_line, streams
    bint direct  # whether the kernel can use every place as it lies
    int fetched  # the operand whose next tile it prefetches, or -1
    int64_t span  # from this tile of that to the next
    int64_t state  # where a reducer's states begin


cdef struct Layout:
    Cut* cuts  # the kept axes, then the reduced ones
    int64_t* strides  # for each cut: those of the operands, then that of the position
    Tile* tiles  # of each place; a register's `data` is its offset
    Instruction* instructions
    int ndim, operands, first_register, places, length
    bint flat, by_rows  # whether each row of a tile is one line's
    int64_t position_step, panels, runs, chunks
    int64_t tile_bytes, buffer, register_bytes, state_bytes, lines


cdef struct ChainJob:
    const Layout* layout
    char** operands
    char* partials


cdef struct Workspace:  # one thread's scratch memory
    Tile* tiles
    Stage stages[STAGES]
    char* states
    char* results
    int64_t rows, columns, position


cdef void open_workspace(const Layout* layout, Workspace* workspace, char* scratch) noexcept nogil:
    cdef char* registers = scratch + layout.tile_bytes
    cdef int i
    workspace.tiles = <Tile*>memcpy(scratch, layout.tiles, layout.places * sizeof(Tile))
    for i in range(layout.first_register, layout.places):
        workspace.tiles[i].data = registers + <int64_t>layout.tiles[i].data
    workspace.states = open_stages(
        workspace.stages, STAGES, registers + layout.register_bytes, layout.buffer
    )
    workspace.results = workspace.states + layout.state_bytes


cdef void move_to(const ChainJob* job, Workspace* workspace, int64_t index) noexcept nogil:
    cdef const Layout* layout = job.layout
    cdef const Cut* cut
    cdef const int64_t* strides
    cdef int64_t start
    cdef int i, axis
    workspace.rows, workspace.columns, workspace.position = 1, 1, 0
    for i in range(layout.operands):
        workspace.tiles[i].data = job.operands[i]
    for axis in range(layout.ndim - 1, -1, -1):
        cut, strides = &layout.cuts[axis], layout.strides + axis * (layout.operands + 1)
        start = 0
        if cut.count > 1:
            start, index = index % cut.count * cut.step, index // cut.count
            for i in range(layout.operands):
                workspace.tiles[i].data += start * strides[i]
            workspace.position += start * strides[layout.operands]
        if cut.role == 1:
            workspace.rows = min(cut.step, cut.size - start)
        elif cut.role == 2:
            workspace.columns = min(cut.step, cut.size - start)


cdef inline int64_t count_lines(const Layout* layout, const Workspace* workspace) noexcept nogil:
    return workspace.rows if layout.by_rows else workspace.columns


cdef void compute(
    const Layout* layout, const Instruction* step, Workspace* workspace
) noexcept nogil:
    cdef Tile tiles[STAGES]
    cdef Tile ahead
    cdef int64_t rows = workspace.rows, columns = workspace.columns
    cdef int i
    for i in range(step.count):
        tiles[i].data = workspace.tiles[step.places[i]].data
        tiles[i].row, tiles[i].column = step.row_strides[i], step.column_strides[i]
        workspace.stages[i].source = NULL  # a register's address says nothing of its contents
    if step.per_line:
        rows, columns = 1, count_lines(layout, workspace)
    if step.fetched >= 0:
        ahead.data = workspace.tiles[step.fetched].data + step.span
        ahead.row, ahead.column = layout.tiles[step.fetched].row, layout.tiles[step.fetched].column
        loops.map_and_fetch(step.kernel, tiles, rows, columns, step.streams, &ahead)
    elif step.direct:
        loops.map(step.kernel, tiles, rows, columns, step.streams)
    elif step.kernel:
        apply(
            step.kernel, tiles, step.channels, workspace.stages, rows, columns, layout.flat,
            step.streams,
        )
    else:
        loops.copy(tiles[0], tiles[1], rows, columns, step.channels[0].itemsize)


cdef void absorb(
    const Layout* layout, const Instruction* step, Workspace* workspace
) noexcept nogil:
    workspace.stages[1].source = NULL
    cdef Tile elements = stage_in(
        &step.channels[1], &workspace.stages[1], workspace.tiles[step.places[1]],
        workspace.rows, workspace.columns, False,
    )
    (step.reducer.absorb_rows if layout.by_rows else step.reducer.absorb_columns)(
        workspace.states + step.state, elements, workspace.rows, workspace.columns,
        workspace.position, layout.position_step, &step.options,
    )


cdef void finish(
    const Layout* layout, const Instruction* step, Workspace* workspace
) noexcept nogil:
    cdef Tile to = workspace.tiles[step.places[0]]
    cdef int64_t lines = count_lines(layout, workspace)
    step.reducer.finish(workspace.results, workspace.states + step.state, lines, &step.options)
    transfer(
        flipped(to) if layout.by_rows else to,
        Tile(workspace.results, 0, step.channels[0].kernel_itemsize), 1, lines,
        step.channels[0].cast, step.channels[0].itemsize,
        workspace.results + layout.lines * CHAIN_RESULT_BYTES,
    )


cdef void run_chain_tasks(
    const void* given, int64_t begin, int64_t end, char* scratch
) noexcept nogil:
    cdef const ChainJob* job = <const ChainJob*>given
    cdef const Layout* layout = job.layout
    cdef const Instruction* step
    cdef int64_t task, first, last, index
    cdef int i
    cdef Workspace workspace
    open_workspace(layout, &workspace, scratch)
    for task in range(begin, end):
        first, last = task * layout.runs, (task + 1) * layout.runs
        if job.partials:
            workspace.states = job.partials + task * layout.state_bytes
            index = task % layout.panels * layout.runs
            first = index + share(layout.runs, task // layout.panels, layout.chunks)
            last = index + share(layout.runs, task // layout.panels + 1, layout.chunks)
        for index in range(first, last):
            move_to(job, &workspace, index)
            for i in range(layout.length):
                step = &layout.instructions[i]
                if not step.reducer:
                    compute(layout, step, &workspace)
                    continue
                if index == first:
                    step.reducer.start(
                        workspace.states + step.state, count_lines(layout, &workspace),
                        &step.options,
                    )
                absorb(layout, step, &workspace)
                if index == last - 1 and not job.partials:
                    finish(layout, step, &workspace)
            if (index + 1 - first) % POLL_TILES == 0:
                poll_interrupts()
    loops.fence()


cdef void merge_chain_chunks(
    const void* given, int64_t begin, int64_t end, char* scratch
) noexcept nogil:
    cdef const ChainJob* job = <const ChainJob*>given
    cdef const Layout* layout = job.layout
    cdef const Instruction* step
    cdef int64_t panel, chunk
    cdef int i
    cdef Workspace workspace
    open_workspace(layout, &workspace, scratch)
    for panel in range(begin, end):
        move_to(job, &workspace, panel * layout.runs)
        workspace.states = job.partials + panel * layout.state_bytes
        for i in range(layout.length):
            step = &layout.instructions[i]
            if step.reducer:
                for chunk in range(1, layout.chunks):
                    step.reducer.merge(
                        workspace.states + step.state,
                        workspace.states + step.state + chunk * layout.panels * layout.state_bytes,
                        count_lines(layout, &workspace), &step.options,
                    )
                finish(layout, step, &workspace)


cdef object planner():
    from tensorx._backends.cpu import chain_plan  # here, to keep `import tensorx` quick

    return chain_plan


cdef inline int code_of(object dtype) except -1:
    return (<DType?>dtype).code


@cython.final
@cython.auto_pickle(False)
cdef class CpuPass(Pass):
    cdef Layout layout
    cdef vector[Cut] cuts
    cdef vector[int64_t] strides
    cdef vector[Tile] tiles
    cdef vector[Instruction] instructions
    cdef object constants  # whose bytes the tiles point to
    cdef double nanoseconds
    cdef int widest

    cdef int cut_axes(self, object chain, object tiling) except -1:
        cdef Layout* layout = &self.layout
        cdef Cut cut
        layout.panels = layout.runs = 1
        for axis in sorted(range(len(chain.shape)), key=chain.reduced.__getitem__):
            cut.size = chain.shape[axis]
            cut.role = (axis == tiling.row_axis) + 2 * (axis == tiling.column_axis)
            cut.step = (1, tiling.height, tiling.width)[cut.role]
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
                layout.by_rows, layout.position_step = cut.role == 2, chain.positions[axis]
        layout.chunks = planner().count_chunks(chain, tiling, layout.panels, layout.runs)
        layout.lines = round_up(tiling.height if layout.by_rows else tiling.width, 64)
        layout.cuts, layout.strides = self.cuts.data(), self.strides.data()
        layout.ndim, layout.operands = self.cuts.size(), len(chain.operands)
        layout.flat = tiling.flat
        return 0

    cdef int lay_out(self, object chain, object tiling, list registers) except -1:
        cdef Layout* layout = &self.layout
        cdef int64_t size, row, column
        self.constants = chain.constants
        for operand in chain.operands:
            row, column = [0 if axis is None else operand.strides[axis] for axis in tiling[:2]]
            self.tiles.push_back(Tile(NULL, row, column))
        for constant in chain.constants:
            bits = <bytes?>constant.bits
            self.tiles.push_back(Tile(<char*>bits, 0, 0))
        layout.first_register = self.tiles.size()
        for register in registers:
            size = register.dtype.itemsize
            row, column = tiling.width * size, size
            if register.per_line:
                row, column = size * layout.by_rows, size * (not layout.by_rows)
            elif not tiling.flat:
                row = round_up(row, 64)
            self.tiles.push_back(Tile(<char*>layout.register_bytes, row, column))
            size = layout.lines * size if register.per_line else tiling.height * row
            layout.register_bytes += round_up(size, 64)
        layout.tiles, layout.places = self.tiles.data(), self.tiles.size()
        layout.tile_bytes = round_up(layout.places * sizeof(Tile), 64)
        return 0

    cdef double add(self, object step, tuple places, list dtypes, bint streams) except -1:
        """Returns the estimated cost of an element, in bytes moved."""
        cdef Instruction added
        cdef int i, to = code_of(dtypes[places[0]]), source = code_of(dtypes[places[1]])
        cdef int effort = 1
        cdef Tile tile
        added.kernel = NULL
        added.reducer = NULL
        added.fetched = -1
        added.count, added.per_line, added.streams = len(places), step.per_line, streams
        if step.reducer is not None:
            added.reducer = reduce_kernel(kernel_id(step.kernel), code_of(step.dtype))
            added.options = ReduceOptions(step.reducer[0], step.reducer[1], step.reducer[2])
            added.state, effort = self.layout.state_bytes, 2 * added.reducer.effort
            self.layout.state_bytes += self.layout.lines * added.reducer.state_size
            to, source = added.reducer.result_dtype, added.reducer.dtype
        elif step.kernel != "copy":
            added.kernel = map_kernel(kernel_id(step.kernel), code_of(step.dtype))
        elif to != source or streams:
            added.kernel = loops.find_cast(to, source)
        added.direct = added.kernel != NULL and (step.per_line or not self.layout.flat)
        for i in range(added.count):
            added.places[i] = places[i]
            tile = self.tiles[places[i]]
            if step.per_line and self.layout.by_rows:
                tile = flipped(tile)
            added.row_strides[i], added.column_strides[i] = tile.row, tile.column
            wanted = added.kernel.dtypes[i] if added.kernel else source if i else to
            own = code_of(dtypes[places[i]])
            added.channels[i] = channel_in(own, wanted) if i else channel_out(own, wanted)
            if added.channels[i].cast or tile.column not in (0, added.channels[i].itemsize):
                added.direct = False
            self.widest = max(
                self.widest, added.channels[i].itemsize, added.channels[i].kernel_itemsize
            )
        self.instructions.push_back(added)
        return (added.kernel.effort if added.kernel else effort) * added.channels[1].kernel_itemsize

    cdef int share_prefetching(self, object chain, object tiling) except -1:
        """Keep memory busy during the steps, first those that would not touch it themselves."""
        cdef Instruction* step
        cdef int i, j
        spans, free = [planner().span_of(operand, tiling) for operand in chain.operands], []
        for i in range(self.layout.length):
            step = &self.instructions[i]
            if step.streams:
                spans[step.places[0]] = 0
            if step.direct and not step.per_line:
                touched = [step.places[j] for j in range(step.count)]
                free.append((sum([spans[place] for place in touched if place < len(spans)]), i))
        wanted = [operand for operand, span in enumerate(spans) if span]
        for operand, (_, i) in zip(wanted, sorted(free)):
            self.instructions[i].fetched, self.instructions[i].span = operand, spans[operand]
        return 0

    cdef int run(self, char** operands) except -1:
        cdef const Layout* layout = &self.layout
        cdef ChainJob job = ChainJob(layout, operands, NULL)
        cdef int64_t tasks = layout.panels * layout.chunks
        cdef int64_t scratch = (
            layout.tile_bytes + layout.register_bytes + (STAGES + 1) * layout.buffer
            + layout.state_bytes
            + (2 * layout.lines * CHAIN_RESULT_BYTES if layout.state_bytes else 0)
        )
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


cdef Pass prepare_chain(object chain):
    cdef CpuPass work = CpuPass()
    cdef double size = 1, cost = 0
    tiling, instructions, registers = planner().plan(chain)
    work.cut_axes(chain, tiling)
    work.lay_out(chain, tiling, registers)
    for length in chain.shape:
        size *= length
    traffic = sum([dtype.itemsize for dtype, strides in chain.operands if all(strides)])
    dtypes = [value.dtype for value in (*chain.operands, *chain.constants, *registers)]
    for step, places in instructions:
        streams = places[0] < len(chain.operands) and size * traffic > STREAMING_BYTES
        cost += work.add(step, places, dtypes, streams and not step.per_line)
    work.layout.instructions = work.instructions.data()
    work.layout.length = work.instructions.size()
    work.share_prefetching(chain, tiling)
    work.layout.buffer = buffer_bytes(tiling.height, tiling.width, work.widest)
    work.nanoseconds = 0.01 * size * (traffic + cost)
    return work
