"""Launches as runs of 64-bit words, which are quick to record, to compare and to replay.

A launch is a `Header`, its options, and its operands with the outputs first. Each operand is a
`Place`, then its shape and its strides.
"""

from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef enum:  # as in KINDS
    MAP, REDUCE, IOTA, SCAN, MATMUL, SORT, SEARCH, COMPACT, GATHER, SCATTER, FUSED
    CALL, LOOP, END, FENCE, PASS, PROGRAM

cdef enum:
    HOST = 0  # the buffer of Python's numbers and of the kernels' scalar fields
    ABSENT = -1
    CONSTANT_BYTES = 16

# The options of each kind: k is a kernel, d a dtype, f a double, o an object, and i an integer.
cdef dict FORMATS = {
    "map": "kd", "reduce": "kkdiffi", "iota": "iii", "scan": "ki", "matmul": "kd", "sort": "diiii",
    "search": "i", "compact": "",
    "gather": "ii", "scatter": "kiiii", "fused": "kd", "call": "oi", "loop": "",
    "end": "ii", "fence": "", "pass": "o", "program": "o",
}
cdef list KINDS = list(FORMATS)


cdef struct Header:
    int64_t length, kind, outputs, operands, options


cdef struct Place:
    int64_t buffer, offset, dtype, ndim

ctypedef char* Address


cdef inline const int64_t* options_of(const Header* header) noexcept:
    return <const int64_t*>(header + 1)


cdef inline const Place* first_place(const Header* header) noexcept:
    return <const Place*>(options_of(header) + header.options)


cdef inline const Place* next_place(const Place* place) noexcept:
    return <const Place*>(<const int64_t*>(place + 1) + 2 * place.ndim)


cdef inline const Header* next_launch(const Header* header) noexcept:
    return <const Header*>(<const int64_t*>header + header.length)


cdef inline char* address_of(const Place* place, const Address* bases) noexcept:
    return <char*>NULL if place.buffer == ABSENT else bases[place.buffer] + place.offset


cdef inline void open_place(View* view, const Place* place, const Address* bases) noexcept:
    cdef const int64_t* dims = <const int64_t*>(place + 1)
    cdef int axis
    view.data, view.dtype, view.ndim = address_of(place, bases), place.dtype, place.ndim
    for axis in range(place.ndim):
        view.shape[axis], view.strides[axis] = dims[axis], dims[place.ndim + axis]


cdef inline int64_t bits_of(double real) noexcept:
    return (<const int64_t*>&real)[0]


cdef inline double real_of(int64_t bits) noexcept:
    return (<const double*>&bits)[0]


cdef int run_fused(Backend backend, const Header* header, const Address* bases) except -1:
    """The last operand holds the kernel's scalar fields."""
    cdef ParamsBuffer params
    cdef FusedOperand* operands = <FusedOperand*>&params
    cdef const Place* place = first_place(header)
    cdef const int64_t* options = options_of(header)
    cdef int i, count = header.operands - 1
    for i in range(count):
        operands[i].data = address_of(place, bases)
        memcpy(operands[i].strides, <const int64_t*>(place + 1) + 4, sizeof(operands[i].strides))
        place = next_place(place)
    cdef int64_t nbytes = (<const int64_t*>(place + 1))[0]
    memcpy(operands + count, address_of(place, bases), nbytes)
    cdef FusedLaunch launch = FusedLaunch(
        options[0], options[1], header.outputs, count, count * sizeof(FusedOperand) + nbytes,
        &params,
    )
    return backend.fused(&launch)


cdef int run_launch(Backend backend, const Header* header, const Address* bases) except -1:
    """Hand a recorded launch to a back end. `bases` has the address of each buffer."""
    if header.kind == FUSED:
        return run_fused(backend, header, bases)
    cdef View views[4]
    cdef const int64_t* options = options_of(header)
    cdef const Place* place = first_place(header)
    cdef int i, constants = 0
    cdef Reduction reduction
    cdef Sorting sorting
    for i in range(header.operands):
        open_place(&views[i], place, bases)
        constants |= (place.buffer == HOST) << i
        place = next_place(place)
    if header.kind == MAP:
        return backend.map(options[0], options[1], views, header.operands, constants)
    if header.kind == MATMUL:
        return backend.matmul(options[0], options[1], views)
    if header.kind == REDUCE:
        reduction.reducer, reduction.functor, reduction.dtype = options[0], options[1], options[2]
        reduction.axes, reduction.options.root = options[3], options[6]
        reduction.options.divisor = real_of(options[4])
        reduction.options.power = real_of(options[5])
        return backend.reduce(&reduction, views, header.operands)
    if header.kind == IOTA:
        return backend.iota(views, (<Number*>options)[0], (<Number*>options)[1], options[2])
    if header.kind == SCAN:
        return backend.scan(options[0], views, options[1])
    if header.kind == SEARCH:
        return backend.search_sorted(views, options[0])
    if header.kind == COMPACT:
        return backend.compact(views, header.operands)
    if header.kind == GATHER:  # whose indices an earlier step has checked
        return backend.gather(views, Lookup(options[0], options[1], True, False))
    if header.kind == SCATTER:
        return backend.scatter(
            options[0], views, options[1], Lookup(options[2], options[3], True, options[4])
        )
    sorting = Sorting(
        views[0].data, views[1].data, views[2].data, options[0], options[1], options[2], options[3],
        options[4],
    )
    return backend.sort(&sorting)


cdef list kernel_names = []


cdef object decoded_option(Py_UCS4 letter, int64_t word, list objects):
    if letter == "k":
        while len(kernel_names) <= word:
            kernel_names.append(kernel_name(len(kernel_names)).decode())
        return kernel_names[word]
    if letter == "d":
        return dtype_of(word)
    if letter == "o":
        return objects[word]
    return real_of(word) if letter == "f" else <object>word


cdef list decode(const vector[int64_t]& words, list objects):
    """Return the launches of ir.py. A loop holds those up to its end, which has its operands."""
    cdef const Header* header = <const Header*>words.const_data()
    cdef const Place* place
    cdef const int64_t* dims
    cdef list blocks = [[]], operands
    cdef str letters
    cdef Py_ssize_t i
    new = tuple.__new__
    while <const int64_t*>header < words.const_data() + words.size():
        kind, operands, place = KINDS[header.kind], [], first_place(header)
        letters = FORMATS[kind]
        options = tuple([
            decoded_option(letters[i], options_of(header)[i], objects) for i in range(len(letters))
        ])
        for i in range(header.operands):
            dims = <const int64_t*>(place + 1)
            operands.append(new(Window, (
                place.buffer, place.offset, dtype_of(place.dtype), as_tuple(dims, place.ndim),
                as_tuple(dims + place.ndim, place.ndim),
            )))
            place = next_place(place)
        if header.kind == LOOP:
            blocks.append([])
        else:
            body = blocks.pop() if header.kind == END else None
            blocks[len(blocks) - 1].append(Launch(
                "loop" if header.kind == END else kind, options, tuple(operands[:header.outputs]),
                tuple(operands[header.outputs:]), body,
            ))
        header = next_launch(header)
    return blocks[0]


cdef size_t begin_launch(vector[int64_t]& words, int kind, int outputs) except? 0:
    """Returns where it starts. Its options follow, and then its operands."""
    cdef size_t start = words.size()
    words.resize(start + sizeof(Header) // 8)
    (<Header*>&words[start])[0] = Header(sizeof(Header) // 8, kind, outputs, 0, 0)
    return start


cdef inline int add_option(vector[int64_t]& words, size_t start, int64_t word) except -1:
    words.push_back(word)
    (<Header*>&words[start]).options += 1
    (<Header*>&words[start]).length += 1
    return 0


cdef int add_operand(
    vector[int64_t]& words, size_t start, int64_t buffer, int64_t offset, const View* view
) except -1:
    cdef size_t at = words.size()
    words.resize(at + sizeof(Place) // 8 + 2 * view.ndim)
    cdef Place* place = <Place*>&words[at]
    place[0] = Place(buffer, offset, view.dtype, view.ndim)
    memcpy(place + 1, view.shape, 8 * view.ndim)
    memcpy(<int64_t*>(place + 1) + view.ndim, view.strides, 8 * view.ndim)
    (<Header*>&words[start]).operands += 1
    (<Header*>&words[start]).length = words.size() - start
    return 0


cdef int read_window(View* view, object window) except -1:
    view.dtype, view.ndim = (<DType?>window[2]).code, 0
    if len(window[3]) > RANK_ROOM:
        raise ValueError("a window has too many axes")
    for size, stride in zip(window[3], window[4]):
        append_axis(view, size, stride)
    return 0
