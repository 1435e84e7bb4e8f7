"""Encodes instructions for AVX2 and AVX-512, with the System V calling convention."""

from __future__ import annotations

from .assembler import MASKED, SINGLE, Assembler

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)
_SAVED = (RBX, RBP, R12, R13, R14, R15)
_CONDITIONS = {"<": 0x8C, ">=": 0x8D, "<=": 0x8E, ">": 0x8F}
_ARITHMETIC = {"add": 0x58, "multiply": 0x59, "subtract": 0x5C, "divide": 0x5E}
_BOUNDS = {"at_most": 0x5D, "at_least": 0x5F}
_BITWISE = {"and": 0x54, "or": 0x56, "xor": 0x57}
_PREDICATES = {"equal": 0x00, "not_equal": 0x04, "greater_equal": 0x1D, "greater": 0x1E}
_ROUNDINGS = {"round": 8, "floor": 9, "ceil": 10, "trunc": 11}
_NONE, _66, _F3, _F2 = range(4)  # prefixes
_0F, _0F38, _0F3A = 1, 2, 3  # opcode maps
_COMPARED, _REST = 1, 2  # mask registers


def _fits(value: int, bits: int) -> bool:
    return -(1 << bits - 1) <= value < 1 << bits - 1


def _address(register: int, base: int, index: int | None, offset: int, unit: int = 1) -> bytes:
    """The bytes that follow the opcode. A short offset counts in `unit`s."""
    short = offset % unit == 0 and _fits(offset // unit, 8)
    first = (0x44 if short else 0x84) | (register & 7) << 3
    second = (RSP if index is None else index & 7) << 3 | base & 7
    if short:
        return bytes((first, second, offset // unit & 255))
    return bytes((first, second)) + offset.to_bytes(4, "little", signed=True)


class Avx2(Assembler):
    vector_bytes, registers, has_streaming = 32, 16, True
    table, rows, end, scratch, index, stop, spare = RDI, RSI, RDX, RCX, R8, R9, RAX
    pointers = (R10, *_SAVED, RDI)

    # Words. R11 is for what does not fit into an instruction.

    def _words(self, opcode: int, register: int, other: int) -> None:
        rex = 0x48 | register >> 3 << 2 | other >> 3
        self.code += bytes((rex, opcode, 0xC0 | (register & 7) << 3 | other & 7))

    def _word_at(self, opcode: int, register: int, base: int, index: int | None, at: int) -> None:
        base, at = self._near(base, at)
        rex = 0x48 | register >> 3 << 2 | (index or 0) >> 3 << 1 | base >> 3
        self.code += bytes((rex, opcode)) + _address(register, base, index, at)

    def _near(self, base: int, offset: int) -> tuple[int, int]:
        if _fits(offset, 32):
            return base, offset
        self.set_word(R11, offset)
        self._words(0x03, R11, base)
        return R11, 0

    def _jump(self, opcode: int) -> None:
        self.code += bytes((0x0F, opcode, 0, 0, 0, 0))

    def _compare_and_jump(self, condition: str, a: int, b: int) -> None:
        self._words(0x3B, a, b)
        self._jump(_CONDITIONS[condition])

    def aim(self, jump: int, target: int) -> None:
        self.code[jump - 4 : jump] = (target - jump).to_bytes(4, "little", signed=True)

    def _stack(self, opcode: int, registers: tuple[int, ...]) -> None:
        for register in registers:
            if register in _SAVED:
                self.code += bytes((0x40 | register >> 3, opcode | register & 7))

    def enter(self, pointers: int) -> None:
        self.code += b"\xf3\x0f\x1e\xfa"  # endbr64
        self._stack(0x50, self.pointers[:pointers])

    def leave(self, pointers: int) -> None:
        self._stack(0x58, self.pointers[:pointers][::-1])
        self.code += b"\xc5\xf8\x77\xc3"  # vzeroupper, ret

    def set_word(self, to: int, value: int) -> None:
        if _fits(value, 32):
            self._words(0xC7, 0, to)
            self.code += value.to_bytes(4, "little", signed=True)
        else:
            self.code += bytes((0x48 | to >> 3, 0xB8 | to & 7))
            self.code += (value % (1 << 64)).to_bytes(8, "little")

    def add_word(self, to: int, source: int, amount: int) -> None:
        self._word_at(0x8D, to, source, None, amount)

    def move_word(self, register: int, base: int, offset: int, stores: bool = False) -> None:
        self._word_at(0x89 if stores else 0x8B, register, base, None, offset)

    def locate(self, pointer: int) -> tuple[int, int | None]:
        return pointer, self.index

    def prefetch(self, base: int, index: int | None, offset: int) -> None:
        self.code += bytes((0x40 | (index or 0) >> 3 << 1 | base >> 3, 0x0F, 0x18))
        self.code += _address(1, base, index, offset)

    def bytes_to_line(self, to: int, pointer: int, size: int) -> None:
        self._words(0x8B, to, pointer)
        self._words(0xF7, 3, to)  # neg
        self._words(0x83, 4, to)  # and
        self.code.append(64 - size)

    def branch_unless_aligned(self, pointer: int) -> int:
        self._word_at(0x8D, RAX, pointer, self.index, 0)
        self.code += bytes((0xA8, self.vector_bytes - 1))  # test al
        self._jump(0x85)
        return len(self.code)

    # Numbers. `wide` is the W bit, and `high` has the bits that extend the index and the base.

    def _vex(
        self, table: int, prefix: int, wide: bool, to: int, a: int, high: int, long: bool
    ) -> None:
        first = (to >> 3 << 7 | high << 5) ^ 0xE0 | table
        self.code += bytes((0xC4, first, wide << 7 | (a ^ 15) << 3 | long << 2 | prefix))

    def _head(
        self, table: int, prefix: int, wide: bool, to: int, a: int, high: int, mask: int = 0
    ) -> None:
        self._vex(table, prefix, wide, to, a, high, self.lanes != SINGLE)

    def _numbers(
        self, table: int, prefix: int, wide: bool, opcode: int, to: int, a: int, b: int
    ) -> None:
        self._head(table, prefix, wide, to, a, b >> 3)
        self.code += bytes((opcode, 0xC0 | (to & 7) << 3 | b & 7))

    def move(
        self, register: int, size: int, base: int, index: int | None, offset: int, stores: bool
    ) -> None:
        base, offset = self._near(base, offset)
        wide, mask = size == 8, 0
        if self.lanes == MASKED and index is not None:
            mask = _REST if stores else _REST | 0x80  # which zeroes the other lanes
        prefix = wide + 2 * (self.lanes == SINGLE)
        self._head(_0F, prefix, wide, register, 0, (index or 0) >> 3 << 1 | base >> 3, mask)
        self.code.append(0x10 + stores)
        self.code += _address(register, base, index, offset, 64 if self.has_masks else 1)

    def stream(self, register: int, base: int, index: int | None, offset: int) -> None:
        self._head(_0F, _NONE, False, register, 0, (index or 0) >> 3 << 1 | base >> 3)
        self.code.append(0x2B)
        self.code += _address(register, base, index, offset, 64 if self.has_masks else 1)

    def broadcast(self, to: int, size: int, base: int) -> None:
        self._head(_0F38, _66, size == 8 and self.has_masks, to, 0, base >> 3)
        self.code += bytes((0x18 + (size == 8),)) + _address(to, base, None, 0)

    def literal(self, to: int, size: int, bits: int) -> None:
        self.set_word(RAX, bits if size == 8 else bits << 32 | bits)
        self._from_word(to)

    def _from_word(self, to: int) -> None:
        self._vex(_0F, _66, True, to, 0, 0, False)
        self.code += bytes((0x6E, 0xC0 | (to & 7) << 3 | RAX))  # vmovq
        if self.lanes != SINGLE:
            self._numbers(_0F38, _66, False, 0x19, to, 0, to)  # vbroadcastsd

    def _compare(self, prefix: int, wide: bool, predicate: int, to: int, a: int, b: int) -> None:
        self._numbers(_0F, prefix, wide, 0xC2, to, a, b)
        self.code.append(predicate)

    def _select(self, wide: bool, to: int, a: int, b: int) -> None:
        self._numbers(_0F3A, _66, False, 0x4A + wide, to, b, a)  # vblendv
        self.code.append(to << 4)

    def compute(self, name: str, size: int, to: int, a: int, b: int) -> None:
        wide, single = size == 8, self.lanes == SINGLE
        prefix = wide + 2 * single
        if name in _ARITHMETIC:
            self._numbers(_0F, prefix, wide, _ARITHMETIC[name], to, a, b)
        elif name in _BOUNDS:  # these give their second operand if either is NaN
            self._numbers(_0F, prefix, wide, _BOUNDS[name], to, b, a)
        elif name in _BITWISE:
            self._numbers(_0F, _NONE, False, _BITWISE[name], to, a, b)
        elif name in _PREDICATES:
            self._compare(prefix, wide, _PREDICATES[name], to, a, b)
        elif name in _ROUNDINGS:
            self._numbers(_0F3A, _66, wide, 0x08 + wide, to, 0, a)
            self.code.append(_ROUNDINGS[name])
        elif name == "where":
            self._select(wide, to, a, b)
        elif name == "accumulate":
            self._numbers(_0F38, _66, wide, 0xB8 + single, to, a, b)  # vfmadd231
        elif name == "sqrt":
            self._numbers(_0F, prefix, wide, 0x51, to, a if single else 0, a)
        elif name == "cast":
            self._numbers(_0F, _F3 if wide else _F2, False, 0x5A, to, a, a)
        else:
            assert name == "move"
            self._numbers(_0F, _NONE, False, 0x28, to, 0, a)


class Avx512(Avx2):
    """Works on whole or masked vectors. Single numbers are left to `Avx2`."""

    vector_bytes, registers, has_masks = 64, 32, True

    def _head(
        self, table: int, prefix: int, wide: bool, to: int, a: int, high: int, mask: int = 0
    ) -> None:
        first = ((to & 8) << 4 | high << 5 | to & 16) ^ 0xF0 | table
        second = wide << 7 | (~a & 15) << 3 | 4 | prefix
        self.code += bytes((0x62, first, second, 0x40 | (~a & 16) >> 1 | mask))

    def _from_word(self, to: int) -> None:
        self._numbers(_0F38, _66, True, 0x7C, to, 0, RAX)  # vpbroadcastq

    def _compare(self, prefix: int, wide: bool, predicate: int, to: int, a: int, b: int) -> None:
        super()._compare(prefix, wide, predicate, _COMPARED, a, b)
        self._numbers(_0F38, _F3, wide, 0x38, to, 0, _COMPARED)  # vpmovm2d or vpmovm2q

    def _select(self, wide: bool, to: int, a: int, b: int) -> None:
        self._numbers(_0F3A, _66, False, 0x25, to, a, b)  # vpternlogd
        self.code.append(0xCA)

    def mask_rest(self, size: int) -> None:
        self._words(0x8B, RAX, self.stop)
        self._words(0x2B, RAX, self.index)
        self._words(0xC1, 5, RAX)  # shr
        self.code.append(size.bit_length() - 1)
        self.set_word(R11, -1)
        self._vex(_0F38, _NONE, False, RAX, RAX, R11 >> 3, False)
        self.code += bytes((0xF5, 0xC0 | RAX << 3 | R11 & 7))  # bzhi
        self.code += bytes((0xC5, 0xF8, 0x92, 0xC0 | _REST << 3 | RAX))  # kmovw
