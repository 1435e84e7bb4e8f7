"""Runs all the steps of a chain on one tile before it goes to the next.

As in a plain reduction, the results are cut into panels and the reduced axes into runs. Without a
reduction, each tile is a panel.
"""

from libc.stdint cimport int64_t

cdef enum:
    STAGES = 4
    POLL_TILES = 16
    CHAIN_RESULT_BYTES = 16  # the widest that a reducer gives


cdef struct Cut:  # of one axis
    int64_t size, step, count
    int role  # 1 for the rows, 2 for the columns


cdef struct Instruction:
    Generated generated  # if not null, it stands for a run of steps, and takes its own places
    int itemsize  # of that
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
    bint joins  # whether the rows of a tile of full width lie end to end in all its places
    int fetched  # the operand whose next tile it prefetches, or -1
    int64_t span  # from this tile of that to the next
    int64_t state  # where a reducer's states begin


cdef struct Layout:
    Cut* cuts  # the kept axes, then the reduced ones
    int64_t* strides  # for each cut: those of the operands, then that of the position
    Tile* tiles  # of each place; only a register has `data`, which is its offset
    Instruction* instructions
    int ndim, operands, first_register, places, length
    bint flat, by_rows  # whether each row of a tile is one line's
    bint streams
    int64_t height, width, position_step, panels, runs, chunks
    int64_t address_bytes, spill_bytes, buffer, register_bytes, state_bytes, lines


cdef struct ChainJob:
    const Layout* layout
    char** operands
    char* partials


cdef struct Workspace:  # one thread's scratch memory
    char** addresses  # of each place
    char* spills
    Stage stages[STAGES]
    char* states
    char* results
    int64_t rows, columns, position


cdef void open_workspace(const Layout* layout, Workspace* workspace, char* scratch) noexcept nogil:
    cdef char* registers = scratch + layout.address_bytes + layout.spill_bytes
    cdef int i
    workspace.addresses, workspace.spills = <char**>scratch, scratch + layout.address_bytes
    for i in range(layout.first_register, layout.places):
        workspace.addresses[i] = registers + <int64_t>layout.tiles[i].data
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
    for i in range(layout.first_register):
        workspace.addresses[i] = job.operands[i]
    for axis in range(layout.ndim - 1, -1, -1):
        cut, strides = &layout.cuts[axis], layout.strides + axis * (layout.operands + 1)
        start = 0
        if cut.count > 1:
            start, index = index % cut.count * cut.step, index // cut.count
            for i in range(layout.operands):
                workspace.addresses[i] += start * strides[i]
            workspace.position += start * strides[layout.operands]
        if cut.role == 1:
            workspace.rows = min(cut.step, cut.size - start)
        elif cut.role == 2:
            workspace.columns = min(cut.step, cut.size - start)


cdef inline int64_t count_lines(const Layout* layout, const Workspace* workspace) noexcept nogil:
    return workspace.rows if layout.by_rows else workspace.columns


cdef inline Tile tile_at(const Layout* layout, const Workspace* workspace, int at) noexcept nogil:
    return Tile(workspace.addresses[at], layout.tiles[at].row, layout.tiles[at].column)


cdef void compute(
    const Layout* layout, const Instruction* step, Workspace* workspace
) noexcept nogil:
    cdef Tile tiles[STAGES]
    cdef Tile ahead
    cdef int64_t rows = workspace.rows, columns = workspace.columns
    cdef int i
    if step.joins and columns == layout.width:
        rows, columns = 1, rows * columns
    if step.generated:
        step.generated(workspace.addresses, rows, columns * step.itemsize, workspace.spills)
        return
    for i in range(step.count):
        tiles[i].data = workspace.addresses[step.places[i]]
        tiles[i].row, tiles[i].column = step.row_strides[i], step.column_strides[i]
        workspace.stages[i].source = NULL  # a register's address says nothing of its contents
    if step.per_line:
        rows, columns = 1, count_lines(layout, workspace)
    if step.fetched >= 0:
        ahead = tile_at(layout, workspace, step.fetched)
        ahead.data += step.span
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
        &step.channels[1], &workspace.stages[1], tile_at(layout, workspace, step.places[1]),
        workspace.rows, workspace.columns, False,
    )
    (step.reducer.absorb_rows if layout.by_rows else step.reducer.absorb_columns)(
        workspace.states + step.state, elements, workspace.rows, workspace.columns,
        workspace.position, layout.position_step, &step.options,
    )


cdef void finish(
    const Layout* layout, const Instruction* step, Workspace* workspace
) noexcept nogil:
    cdef Tile to = tile_at(layout, workspace, step.places[0])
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
    if layout.streams:
        loops.fence()


cdef void run_chain_block(
    const Layout* layout, char** operands, char* first, int64_t top, int64_t left, int64_t rows,
    int64_t columns, char* scratch,
) noexcept nogil:
    """Run a block of a chain over two axes, without reductions, whose first operand is `first`."""
    cdef int64_t row = 0, column
    cdef int i
    cdef Workspace workspace
    open_workspace(layout, &workspace, scratch)
    while row < rows:
        workspace.rows, column = min(layout.height, rows - row), 0
        while column < columns:
            workspace.columns = min(layout.width, columns - column)
            workspace.addresses[0] = first + offset_in(layout.tiles[0], row, column)
            for i in range(1, layout.first_register):
                workspace.addresses[i] = operands[i] + offset_in(
                    layout.tiles[i], top + row, left + column
                )
            for i in range(layout.length):
                compute(layout, &layout.instructions[i], &workspace)
            column += layout.width
        row += layout.height
    if layout.streams:
        loops.fence()


cdef inline int64_t offset_in(Tile tile, int64_t row, int64_t column) noexcept nogil:
    return row * tile.row + column * tile.column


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
