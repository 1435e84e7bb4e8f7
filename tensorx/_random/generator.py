"""Streams: as immutable values, and the one that draws without a generator advance."""

from __future__ import annotations

import operator
import os
import threading
from typing import TYPE_CHECKING, Any

from .._dispatch.fill import new_tensor
from .._dispatch.fused import run_kernel
from .._ops.dtypes import real_dtype
from .._runtime.convert import as_tensor, convert
from .._runtime.dtypes import DType, float64, uint32
from .._runtime.layout import integer_argument
from .._runtime.tracing import decline_tracing, rehearses_draw
from .threefry import threefry4x32

if TYPE_CHECKING:
    from .._ops.annotations import DeviceLike, Operand
    from .._tensor import Tensor

STATE_VERSION = 1
MOST_STREAMS = 1 << 24  # from one split
_WORD, _BLOCKS = 1 << 32, 1 << 64
# A draw's counters end in two zeros. These keep the counters that derive keys apart from them.
_PLACE, _SPLIT, _FOLD = 1, 2, 3


def _halves(number: object, what: str, operation: str) -> tuple[int, int]:
    integer_argument(number, what, operation)
    whole = operator.index(number)  # type: ignore[arg-type]
    if not -_BLOCKS // 2 <= whole < _BLOCKS:
        raise OverflowError(f"{operation}: {what} must fit 64 bits")
    return whole % _WORD, whole % _BLOCKS // _WORD


class Generator:
    """A place in a stream of random numbers. It never changes: a draw returns its successor."""

    __slots__ = ("_key", "_position")
    __module__ = "tensorx"
    _key: tuple[int, ...]
    _position: int

    def __new__(cls, seed: int) -> Generator:
        return _generator((*_halves(seed, "the seed", "Generator"), 0, 0), 0)

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError("a Generator never changes; a draw returns its successor")

    __delattr__ = __setattr__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Generator) and self._words() == other._words()

    def __hash__(self) -> int:
        return hash(self._words())

    def __repr__(self) -> str:
        key = "".join(f"{word:08x}" for word in reversed(self._key))
        return f"<tensorx.Generator with the key 0x{key}, at block {self._position}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator.from_state, (list(self._words()),)

    def _words(self) -> tuple[int, ...]:
        return (STATE_VERSION, *self._key, self._position % _WORD, self._position // _WORD)

    @property
    def state(self) -> Tensor:
        """Seven uint32 on the CPU, which `tensorx.save` stores and `from_state` reads."""
        return convert(self._words(), uint32, "cpu", None, "state")

    @classmethod
    def from_state(cls, state: Operand, /) -> Generator:
        """Return the generator that has this `state`."""
        state = as_tensor(state, "from_state")
        if state.ndim != 1 or not state.size or state.dtype.kind not in "iu":
            raise ValueError(f"from_state: {state.dtype} of the shape {state.shape} is not a state")
        if int(state[0]) != STATE_VERSION:
            raise ValueError(
                f"from_state: the state is in format version {int(state[0])}, and this tensorx "
                f"reads up to version {STATE_VERSION}"
            )
        if state.size != 7 or not all(0 <= word < _WORD for word in state.tolist()):
            raise ValueError("from_state: a state is seven integers of 32 bits")
        _, *key, low, high = state.tolist()
        return _generator(tuple(key), high * _WORD + low)

    def _derived(self, counters: list[tuple[int, ...]]) -> tuple[Generator, ...]:
        words = [self._key, (*self._words()[-2:], _PLACE, 0), *counters]
        given = convert(words, uint32, "cpu", None, "Generator")
        keys = threefry4x32(threefry4x32(given[0], given[1]), given[2:])
        return tuple(_generator(tuple(key), 0) for key in keys.tolist())

    def split(self, n: int = 2) -> tuple[Generator, ...]:
        """Return n new streams, independent of this one and of each other."""
        n = integer_argument(n, "n", "split")
        if not 0 <= n <= MOST_STREAMS:
            raise ValueError(f"split: n must be from 0 to {MOST_STREAMS}, not {n}")
        return self._derived([(i, 0, _SPLIT, 0) for i in range(n)])

    def fold_in(self, step: int) -> Generator:
        """Return the new stream that belongs to this number, such as a step or a worker's rank."""
        return self._derived([(*_halves(step, "the step", "fold_in"), _FOLD, 0)])[0]


def _generator(key: tuple[int, ...], position: int) -> Generator:
    generator = object.__new__(Generator)
    object.__setattr__(generator, "_key", key)
    object.__setattr__(generator, "_position", position)
    return generator


def kernel_items(kernel: str, dtype: DType) -> tuple[DType, int, int]:
    """Return the dtype that a kernel writes, how many make an element, and the words in one."""
    item = uint32 if kernel == "bits" else real_dtype(dtype)
    count = dtype.itemsize // item.itemsize
    return item, count, count * (2 if item is float64 else 1)


class Cursor:
    """Hands out the blocks of a stream in order."""

    def __init__(self, generator: Generator, operation: str) -> None:
        if not isinstance(generator, Generator):
            raise TypeError(f"{operation}: expected a Generator, not {type(generator).__name__}")
        self.generator = generator

    def take(self, words: int) -> tuple[int, ...]:
        """Return the key and the number of the first of the blocks that hold so many words."""
        key, first = self.generator._key, self.generator._position
        self.generator = _generator(key, (first + (words + 3) // 4) % _BLOCKS)
        return (*key, first)

    def fill(
        self, name: str, kernel: str, shape: object, dtype: DType, device: DeviceLike | None
    ) -> Tensor:
        """Return a new tensor that the kernel has filled from the next blocks."""
        out = new_tensor(shape, dtype, device, False, name)
        size, (item, items, words) = out.size, kernel_items(kernel, dtype)
        stream = self.take(size * words)
        if size:
            run_kernel(name, kernel, item, (out,), (), (size * items, 0, *stream))
        return out


class _DefaultCursor(Cursor):
    def __init__(self) -> None:
        self.seeded = False
        self.restart()

    def restart(self) -> None:
        """Unless it was seeded, a forked process must not repeat its parent's numbers."""
        self.lock = threading.RLock()
        if not self.seeded:
            self.generator = Generator(int.from_bytes(os.urandom(8)))

    def take(self, words: int) -> tuple[int, ...]:
        if rehearses_draw():
            return (*self.generator._key, 0)
        with self.lock:
            return super().take(words)

    def move_to(self, generator: Generator) -> None:
        decline_tracing()
        with self.lock:
            self.generator, self.seeded = generator, True


DEFAULT = _DefaultCursor()
os.register_at_fork(after_in_child=DEFAULT.restart)


def manual_seed(seed: int, /) -> None:
    """Make the default stream, which all threads and devices share, that of `Generator(seed)`."""
    DEFAULT.move_to(_generator((*_halves(seed, "the seed", "manual_seed"), 0, 0), 0))


def get_state() -> Tensor:
    """Return the default stream's `Generator.state`."""
    return DEFAULT.generator.state


def set_state(state: Operand | Generator, /) -> None:
    """Move the default stream to a state from `get_state`, or to a generator."""
    DEFAULT.move_to(state if isinstance(state, Generator) else Generator.from_state(state))
