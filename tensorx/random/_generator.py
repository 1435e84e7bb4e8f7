"""Random streams: immutable generators, and the mutable default stream."""

from __future__ import annotations

import functools
import math
import operator
import os
import threading
from typing import TYPE_CHECKING, Any, NamedTuple

from .._core import (
    Capture,
    DType,
    Kernel,
    Level,
    as_tensor,
    batched,
    check_untraced,
    convert,
    current_levels,
    current_trace,
    integer_argument,
    new_tensor,
    normalize_shape,
)
from .._ops.dtypes import real_dtype
from .._runtime.dtypes import float64, uint32
from .._runtime.replay import drawn
from .._runtime.symbol import Symbol, lifted
from ._threefry import threefry4x32

if TYPE_CHECKING:
    from .._core import DeviceLike, Operand, Tensor

# Version 2 adds the default stream's count of forks, and is written only when that is not 0.
STATE_VERSION = 2
MAX_STREAMS = 1 << 24  # from one split
_WORD, _BLOCKS = 1 << 32, 1 << 64
# A draw's counters end in two zeros. These keep the counters that derive keys apart from them.
_PLACE, _SPLIT, _FOLD, _FORK = 1, 2, 3, 4
STREAM_RECORDS: dict[str, tuple[str, ...]] = {
    "stream": ("key0", "key1", "key2", "key3", "first_block")
}
DRAW_KERNELS = {
    name: Kernel(
        name, outputs=("out",), inputs=("blocks",), records=STREAM_RECORDS, integers=("count",)
    )
    for name in ("bits", "uniform", "normal")
}


def _halves(number: object, what: str, operation: str) -> tuple[int, int]:
    integer_argument(number, what, operation)
    whole = operator.index(number)  # type: ignore[arg-type]
    if not -_BLOCKS // 2 <= whole < _BLOCKS:
        raise OverflowError(f"{operation}: {what} must fit 64 bits")
    return whole % _WORD, whole % _BLOCKS // _WORD


class Generator:
    """An immutable position in a random stream. A draw returns the next generator."""

    __slots__ = ("_key", "_position")
    __module__ = "tensorx"
    _key: tuple[int, ...]
    _position: int

    def __new__(cls, seed: int) -> Generator:
        return generator_at((*_halves(seed, "the seed", "Generator"), 0, 0), 0)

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
        return (1, *self._key, self._position % _WORD, self._position // _WORD)

    @property
    def state(self) -> Tensor:
        """Seven uint32 on the CPU, which `tensorx.save` stores and `from_state` reads."""
        return convert(self._words(), uint32, "cpu", None, "state")

    @classmethod
    def from_state(cls, state: Operand, /) -> Generator:
        """Return the generator that has this `state`."""
        return _read_state(state, "from_state")[0]

    def _derived(self, counters: list[tuple[int, ...]]) -> tuple[Generator, ...]:
        if current_trace() is not None:
            _check_reached(self)
            with Capture():
                derived = lifted(Generator._derived, lifted(from_words, *words_of(self)), counters)
            return tuple(
                as_generator(lifted(operator.getitem, derived, i)) for i in range(len(counters))
            )
        words = [self._key, (*self._words()[-2:], _PLACE, 0), *counters]
        given = convert(words, uint32, "cpu", None, "Generator")
        keys = threefry4x32(threefry4x32(given[0], given[1]), given[2:])
        return tuple(generator_at(tuple(key), 0) for key in keys.tolist())

    def split(self, n: int = 2) -> tuple[Generator, ...]:
        """Return n new streams, independent of this one and of each other."""
        n = integer_argument(n, "n", "split")
        if not 0 <= n <= MAX_STREAMS:
            raise ValueError(f"split: n must be from 0 to {MAX_STREAMS}, not {n}")
        return self._derived([(i, 0, _SPLIT, 0) for i in range(n)])

    def fold_in(self, step: int) -> Generator:
        """Return a new stream derived from this one and an integer, such as a step or a rank."""
        return self._derived([(*_halves(step, "the step", "fold_in"), _FOLD, 0)])[0]


def generator_at(key: tuple[int, ...], position: int) -> Generator:
    generator = object.__new__(Generator)
    object.__setattr__(generator, "_key", key)
    object.__setattr__(generator, "_position", position)
    if (trace := current_trace()) is not None and not is_symbolic(generator):
        trace.host.keys.add(key)
    return generator


def words_of(generator: Generator) -> tuple[int, ...]:
    return (*generator._key, generator._position)


def from_words(*words: int) -> Generator:
    return generator_at(words[:4], words[4])


def is_symbolic(generator: Generator) -> bool:
    """Whether it stands in a trace for one that may change between replays."""
    return isinstance(generator._key[0], Symbol)


def as_generator(generator: Any) -> Generator:
    """Return a generator, or a symbol for one, as a generator that a trace can draw from."""
    words = lifted(words_of, generator)
    return from_words(*(lifted(operator.getitem, words, i) for i in range(5)))


def _check_reached(generator: Generator) -> None:
    if not is_symbolic(generator) and generator._key not in current_trace().host.keys:
        raise RuntimeError(
            "jit: the function uses a generator that is not among its inputs, so a change to it "
            "would go unseen; pass it as an argument"
        )


def _read_state(state: Operand, operation: str) -> tuple[Generator, int]:
    """Return the place in the stream, and how many processes had been forked there."""
    state = as_tensor(state, operation)
    if state.ndim != 1 or not state.size or state.dtype.kind not in "iu":
        raise ValueError(f"{operation}: {state.dtype} of the shape {state.shape} is not a state")
    if not 1 <= (version := int(state[0])) <= STATE_VERSION:
        raise ValueError(
            f"{operation}: the state is in format version {version}, and this tensorx reads "
            f"versions 1 to {STATE_VERSION}"
        )
    size = 7 if version == 1 else 8
    if state.size != size or not all(0 <= word < _WORD for word in state.tolist()):
        raise ValueError(f"{operation}: a state of version {version} is {size} integers of 32 bits")
    *key, low, high = state[1:7].tolist()
    return generator_at(tuple(key), high * _WORD + low), 0 if version == 1 else int(state[7])


def kernel_items(kernel: str, dtype: DType) -> tuple[DType, int, int]:
    """Return the dtype that a kernel writes, how many make an element, and the words in one."""
    item = uint32 if kernel == "bits" else real_dtype(dtype)
    count = dtype.itemsize // item.itemsize
    return item, count, count * (2 if item is float64 else 1)


class Draw(NamedTuple):
    """Where in a stream some numbers start, and the levels of vmap whose examples get their own."""

    stream: tuple[int, ...]
    levels: tuple[Level, ...]


class Cursor:
    """Hands out the blocks of a stream in order."""

    def __init__(self, generator: Generator, operation: str) -> None:
        if not isinstance(generator, Generator):
            raise TypeError(f"{operation}: expected a Generator, not {type(generator).__name__}")
        if current_trace() is not None:
            _check_reached(generator)
        self.generator = generator

    def take(self, words: int) -> tuple[int, ...]:
        """Return the key and the number of the first of the blocks that hold so many words."""
        key, first = self.generator._key, self.generator._position
        self.generator = generator_at(key, (first + (words + 3) // 4) % _BLOCKS)
        return (*key, first)

    def levels(self) -> tuple[Level, ...]:
        """A generator is a value, so under vmap it gives every example the same numbers."""
        return ()

    def draw(self, words: int) -> Draw:
        """Take so many words for each example."""
        levels = self.levels()
        return Draw(self.take(math.prod([level.size for level in levels], start=words)), levels)

    def place_of(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the shape of the draw that a result of this shape lies in, and where it starts."""
        return shape, (0,) * len(shape)

    def block_each(
        self, shape: tuple[int, ...], _device: DeviceLike | None
    ) -> tuple[tuple[int, ...], Tensor | None]:
        """Take a block for each element. Return the first, and their offsets unless in a row."""
        return self.take(4 * math.prod(shape)), None

    def fill(
        self, name: str, kernel: str, shape: object, dtype: DType, device: DeviceLike | None
    ) -> Tensor:
        """Return a new tensor that the kernel has filled from the next blocks."""
        if levels := self.levels():
            shape = (*(level.size for level in levels), *normalize_shape(shape, name))
        out = new_tensor(shape, dtype, device, False, name)
        size, (item, items, words) = out.size, kernel_items(kernel, dtype)
        stream = self.take(size * words)
        if size:
            DRAW_KERNELS[kernel].launch(
                name, item, out=out, blocks=None, stream=stream, count=size * items
            )
        return functools.reduce(batched, levels, out) if levels else out


class _DefaultCursor(Cursor):
    """A forked child gets its own stream, derived from the parent's position and the fork's index.

    Forks are counted beside the position, since they must not change the parent's numbers.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.generator = self.forked_at = Generator(int.from_bytes(os.urandom(8)))
        self.forks = 0  # since the stream got to `forked_at`
        self.pending_forks: tuple[
            int, ...
        ] = ()  # of the forks that led here and have not yet been applied

    def _branch(self) -> None:
        """Put off until the stream is used, since a fork can come where no kernel may run."""
        generator = self.generator
        for fork_index in self.pending_forks:
            generator = generator._derived([(fork_index, 0, _FORK, 0)])[0]
        self.move_to(generator, self._forks_here())

    def _forks_here(self) -> int:
        return self.forks if self.forked_at == self.generator else 0

    def take(self, words: int) -> tuple[int, ...]:
        return drawn(self._advance if current_trace() is None else self._at_replay, words)

    def _at_replay(self, words: int) -> tuple[Any, ...]:
        place = current_trace().host.effect((0,) * 5, self.take, words)
        return tuple(lifted(operator.getitem, place, i) for i in range(5))

    def levels(self) -> tuple[Level, ...]:
        levels = current_levels()
        return levels and tuple(level for level in levels if not level.shares_effects)

    def _advance(self, words: int) -> tuple[int, ...]:
        with self.lock:
            if self.pending_forks:
                self._branch()
            return super().take(words)

    def place(self) -> tuple[Generator, int]:
        """Return the generator, and the number of forks since the stream got there."""
        check_untraced("get_state")
        with self.lock:
            if self.pending_forks:
                self._branch()
            return self.generator, self._forks_here()

    def move_to(self, generator: Generator, forks: int = 0) -> None:
        check_untraced("seeding the default stream")
        with self.lock:
            self.generator, self.forked_at, self.forks, self.pending_forks = (
                generator,
                generator,
                forks,
                (),
            )

    def before_fork(self) -> None:
        self.lock.acquire()  # held across the fork, so that two threads' children differ
        self.forked_at, self.forks = self.generator, (self._forks_here() + 1) % _WORD

    def after_fork_in_parent(self) -> None:
        self.lock.release()

    def after_fork_in_child(self) -> None:
        self.lock, self.pending_forks, self.forks = (
            threading.RLock(),
            (*self.pending_forks, self.forks),
            0,
        )


DEFAULT = _DefaultCursor()
os.register_at_fork(
    before=DEFAULT.before_fork,
    after_in_parent=DEFAULT.after_fork_in_parent,
    after_in_child=DEFAULT.after_fork_in_child,
)


def manual_seed(seed: int, /) -> None:
    """Reset the default stream, which all threads and devices share, to `Generator(seed)`."""
    DEFAULT.move_to(generator_at((*_halves(seed, "the seed", "manual_seed"), 0, 0), 0))


def get_state() -> Tensor:
    """Return the default stream's `Generator.state`, with the count of forks since the last draw.

    After `set_state` of it, this process and those that it forks repeat the draws from here.
    """
    generator, forks = DEFAULT.place()
    if not forks:
        return generator.state
    return convert((2, *generator._words()[1:], forks), uint32, "cpu", None, "get_state")


def set_state(state: Operand | Generator, /) -> None:
    """Move the default stream to a state from `get_state`, or to a generator."""
    if isinstance(state, Generator):
        DEFAULT.move_to(state)
    else:
        DEFAULT.move_to(*_read_state(state, "set_state"))
