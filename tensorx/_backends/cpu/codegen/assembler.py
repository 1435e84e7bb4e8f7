"""What the writers of kernels ask of an instruction set.

A kernel is a C function of a table of addresses, a count of rows, the bytes of a row, and scratch
memory that is aligned to a vector. Registers for words and for numbers are numbered apart.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

WHOLE, MASKED, SINGLE = range(3)  # the lanes that an instruction works on


class Assembler(ABC):
    vector_bytes: int
    registers: int  # for numbers
    has_masks = False
    has_streaming = False

    # The registers for words: the four arguments, and some for the kernel's own use.
    table: int
    rows: int
    end: int
    scratch: int
    index: int
    stop: int
    spare: int
    pointers: tuple[int, ...]  # the last is `table`

    def __init__(self) -> None:
        self.code = bytearray()
        self.lanes = WHOLE

    def branch(self, condition: str, a: int, b: int, target: int = 0) -> int:
        """Jump if a is "<", "<=", ">" or ">=" b. The result lets `aim` set a later target."""
        self._compare_and_jump(condition, a, b)
        self.aim(len(self.code), target)
        return len(self.code)

    def land(self, jump: int) -> None:
        self.aim(jump, len(self.code))

    @abstractmethod
    def _compare_and_jump(self, condition: str, a: int, b: int) -> None: ...

    @abstractmethod
    def aim(self, jump: int, target: int) -> None:
        """Set the target of the jump that ends at `jump`."""

    @abstractmethod
    def enter(self, pointers: int) -> None:
        """Start a function that uses so many of the registers for pointers."""

    @abstractmethod
    def leave(self, pointers: int) -> None: ...

    @abstractmethod
    def set_word(self, to: int, value: int) -> None: ...

    @abstractmethod
    def add_word(self, to: int, source: int, amount: int) -> None: ...

    @abstractmethod
    def move_word(self, register: int, base: int, offset: int, stores: bool = False) -> None:
        """Load or store a word."""

    @abstractmethod
    def locate(self, pointer: int) -> tuple[int, int | None]:
        """Return the base and the index with which to reach `pointer` plus `self.index`."""

    @abstractmethod
    def move(
        self, register: int, size: int, base: int, index: int | None, offset: int, stores: bool
    ) -> None:
        """Load or store numbers of `size` bytes. Only an access with an index is masked."""

    @abstractmethod
    def prefetch(self, base: int, index: int | None, offset: int) -> None: ...

    @abstractmethod
    def broadcast(self, to: int, size: int, base: int) -> None: ...

    @abstractmethod
    def literal(self, to: int, size: int, bits: int) -> None:
        """Overwrites `spare`."""

    @abstractmethod
    def compute(self, name: str, size: int, to: int, a: int, b: int) -> None:
        """A primitive operation. One with a single input has it in both a and b."""

    def mask_rest(self, size: int) -> None:
        """Choose the lanes from `index` up to `stop`, which are fewer than 256."""
        raise NotImplementedError

    def stream(self, register: int, base: int, index: int | None, offset: int) -> None:
        """Store an aligned vector past the caches."""
        raise NotImplementedError

    def bytes_to_line(self, to: int, pointer: int, size: int) -> None:
        """The bytes of whole numbers from the pointer up to the start of a cache line."""
        raise NotImplementedError

    def branch_unless_aligned(self, pointer: int) -> int:
        """Of the pointer plus `index`."""
        raise NotImplementedError
