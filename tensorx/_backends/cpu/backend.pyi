from ..._core import Backend

# memory.pxi
CACHE_LIMIT: int
SANITIZED: bool

def shrink_cache(nbytes: int) -> None: ...
def empty_cache() -> None: ...
def cached_bytes() -> int: ...

# threads.pxi
HAS_OPENMP: bool
CORES: int

def get_num_threads() -> int: ...
def set_num_threads(count: int) -> None: ...

# kernels.pxi
INSTRUCTION_SET: str
INSTRUCTION_SETS: tuple[str, ...]
COMPILER: str

# limits.pxi
def peak_flops(dtype: str) -> float: ...
def peak_bandwidth(nbytes: int) -> float: ...

# backend.pxi
class CpuBackend(Backend): ...
