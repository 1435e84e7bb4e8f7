"""Host memory: 64-byte aligned blocks in size classes, with a bounded cache of freed ones.

Reusing a block saves the page faults of a new one, which cost more than most operations. The GIL
guards the cache. Under AddressSanitizer there are no classes and no cache, which would hide
overruns and uses of freed blocks.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free
from libc.string cimport memmove
from posix.mman cimport (
    MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE, mmap, munmap,
)
from posix.stdlib cimport posix_memalign


cdef extern from *:
    """
    #include <sys/mman.h>
    #ifdef MADV_HUGEPAGE
    #define ask_for_huge_pages(block, size) madvise(block, size, MADV_HUGEPAGE)
    #else
    #define ask_for_huge_pages(block, size)
    #endif
    #ifdef __SANITIZE_ADDRESS__
    #define kSanitized true
    #else
    #define kSanitized false
    #endif
    // Older Pythons declare these without C linkage.
    namespace tracing {
    extern "C" PyAPI_FUNC(int) PyTraceMalloc_Track(unsigned int, uintptr_t, size_t);
    extern "C" PyAPI_FUNC(int) PyTraceMalloc_Untrack(unsigned int, uintptr_t);
    }
    """
    const bint kSanitized
    void ask_for_huge_pages(void*, size_t)
    int leading_zeros "__builtin_clzll"(unsigned long long)
    int track "tracing::PyTraceMalloc_Track"(unsigned int domain, uintptr_t block, size_t size)
    int untrack "tracing::PyTraceMalloc_Untrack"(unsigned int domain, uintptr_t block)

cdef enum:
    ALIGNMENT = 64
    LARGE = 1 << 18  # from here on blocks are mapped, and tracemalloc sees them
    HUGE_PAGE = 1 << 21
    LAZY_ZEROS = 1 << 25  # from here on zeros are fresh pages, which cost nothing until touched
    SMALL_CLASSES = 48
    SMALL_BLOCKS_PER_CLASS = 8
    LARGE_BLOCKS = 64
    TRACE_DOMAIN = 0x7478


cdef struct Block:
    char* data
    int64_t size

cdef char* small[SMALL_CLASSES][SMALL_BLOCKS_PER_CLASS]
cdef int small_counts[SMALL_CLASSES]
cdef Block large[LARGE_BLOCKS]  # the oldest first
cdef int large_count = 0
cdef int64_t large_bytes = 0
cdef int64_t limit = min(1 << 29, memory_bytes() // 8)
CACHE_LIMIT = limit
SANITIZED = kSanitized


cdef inline int size_class(int64_t nbytes, int64_t* size) noexcept:
    """Round up to one of four sizes for each power of two, and number them."""
    cdef int64_t last = max(nbytes, 1) - 1
    cdef int shift = max(61 - leading_zeros(last | 1), 6)
    size[0] = ((last >> shift) + 1) << shift
    return 4 * (shift - 6) + (last >> shift)


cdef char* map_block(int64_t size) noexcept:
    cdef int64_t slack = HUGE_PAGE if size >= HUGE_PAGE else 0, lead
    cdef char* block = <char*>mmap(
        NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0
    )
    if block == <char*>MAP_FAILED:
        return NULL
    if slack:
        lead = -<uintptr_t>block & (HUGE_PAGE - 1)
        if lead:
            munmap(block, lead)
        block += lead
        munmap(block + size, slack - lead)
        ask_for_huge_pages(block, size)
    return block


cdef char* new_block(int64_t size) noexcept:
    cdef void* block = NULL
    if size >= LARGE and not kSanitized:
        return map_block(size)
    posix_memalign(&block, ALIGNMENT, size)
    return <char*>block


cdef Block take_large(int index) noexcept:
    global large_count, large_bytes
    cdef Block block = large[index]
    large_count -= 1
    large_bytes -= block.size
    memmove(&large[index], &large[index + 1], (large_count - index) * sizeof(Block))
    return block


cdef void evict_oldest() noexcept:
    cdef Block block = take_large(0)
    munmap(block.data, block.size)


cdef char* allocate_block(int64_t nbytes, bint* zeroed=NULL) except NULL:
    """Pass `zeroed` if zeros are wanted: it is set to whether the block holds them already."""
    cdef int64_t size
    cdef int i
    cdef char* block = NULL
    if nbytes > <int64_t>1 << 60:
        raise MemoryError
    cdef int number = size_class(nbytes, &size)
    if zeroed:
        zeroed[0] = size >= LAZY_ZEROS and not kSanitized
    if kSanitized:
        size = nbytes
    elif size < LARGE:
        if small_counts[number]:
            small_counts[number] -= 1
            return small[number][small_counts[number]]
    elif not (zeroed and zeroed[0]):
        for i in range(large_count - 1, -1, -1):
            if large[i].size == size:
                block = take_large(i).data
                break
    if not block:
        block = new_block(size)
    if not block:
        empty_cache()
        block = new_block(size)
    if not block:
        raise MemoryError(f"cannot allocate {nbytes:,} bytes")
    if size >= LARGE:
        track(TRACE_DOMAIN, <uintptr_t>block, nbytes)
    return block


cdef char* reserve_block(int64_t nbytes) except NULL:
    """Only what is too large for the cache, so that it is never handed out as memory."""
    cdef int64_t size
    cdef void* block = MAP_FAILED
    if limit < nbytes <= <int64_t>1 << 60 and nbytes >= LARGE and not kSanitized:
        size_class(nbytes, &size)
        block = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    if block == MAP_FAILED:
        raise MemoryError
    return <char*>block


cdef void release_block(char* block, int64_t nbytes) noexcept:
    global large_count, large_bytes
    cdef int64_t size
    cdef int number = size_class(nbytes, &size)
    if kSanitized:
        untrack(TRACE_DOMAIN, <uintptr_t>block)
        free(block)
        return
    if size < LARGE:
        if small_counts[number] == SMALL_BLOCKS_PER_CLASS:
            free(block)
        else:
            small[number][small_counts[number]] = block
            small_counts[number] += 1
        return
    untrack(TRACE_DOMAIN, <uintptr_t>block)
    if size > limit:
        munmap(block, size)
        return
    while large_count == LARGE_BLOCKS or large_bytes + size > limit:
        evict_oldest()
    large[large_count] = Block(block, size)
    large_count += 1
    large_bytes += size


def shrink_cache(int64_t nbytes):
    """From now on keep at most so many bytes, if that is fewer than before."""
    global limit
    limit = min(limit, max(nbytes, 0))
    while large_bytes > limit:
        evict_oldest()


cpdef void empty_cache() noexcept:
    """Give the memory of freed tensors back to the operating system."""
    cdef int number
    while large_count:
        evict_oldest()
    for number in range(SMALL_CLASSES):
        while small_counts[number]:
            small_counts[number] -= 1
            free(small[number][small_counts[number]])


def cached_bytes():
    """Return the size of the large blocks that wait in the cache."""
    return large_bytes
