from collections.abc import Sequence

from ..._core import Backend, Device, Tensor
from ..._runtime.chain import Chain, Product, ScalarProgram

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

# code.pxi
CODE_TARGET: str | None
GENERATED_FUNCTORS: frozenset[str]

# limits.pxi
def peak_flops(dtype: str) -> float: ...
def peak_bandwidth(nbytes: int) -> float: ...

# device.pxi
class CpuBackend(Backend): ...

# prepared.pxi
class Prepared:
    def __init__(self, work: Chain | Product | ScalarProgram, device: Device) -> None: ...
    def run(self, tensors: Sequence[Tensor], times: int = 1) -> None: ...
