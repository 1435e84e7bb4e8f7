"""Encodes instructions for aarch64 with NEON."""

from __future__ import annotations

from .assembler import SINGLE, Assembler

_VECTORS = (*range(8), *range(16, 32))  # the others belong to the caller
_LOCATED, _FAR = 16, 17  # words: a pointer plus the index, and what does not fit an instruction
_CONDITIONS = {">=": 10, "<": 11, ">": 12, "<=": 13}
_DOUBLE = 1 << 22
# Each has its form for a vector, and then for a single number, which may use the vector's.
_BINARY = {
    "add": (0x4E20D400, 0x1E202800),
    "subtract": (0x4EA0D400, 0x1E203800),
    "multiply": (0x6E20DC00, 0x1E200800),
    "divide": (0x6E20FC00, 0x1E201800),
    "at_least": (0x4E20F400, 0x1E204800),
    "at_most": (0x4EA0F400, 0x1E205800),
    "accumulate": (0x4E20CC00, 0x4E20CC00),
    "equal": (0x4E20E400, 0x5E20E400),
    "greater_equal": (0x6E20E400, 0x7E20E400),
    "greater": (0x6EA0E400, 0x7EA0E400),
}
_UNARY = {
    "sqrt": (0x6EA1F800, 0x1E21C000),
    "round": (0x4E218800, 0x1E244000),
    "floor": (0x4E219800, 0x1E254000),
    "ceil": (0x4EA18800, 0x1E24C000),
    "trunc": (0x4EA19800, 0x1E25C000),
}
_BITWISE = {
    "and": 0x4E201C00,
    "or": 0x4EA01C00,
    "move": 0x4EA01C00,
    "xor": 0x6E201C00,
    "where": 0x6E601C00,
}
_STORES = {4: 0xBD000000, 8: 0xFD000000, 16: 0x3D800000}  # by their bytes
_LOAD = 1 << 22


class Neon(Assembler):
    vector_bytes, registers = 16, len(_VECTORS)
    table, rows, end, scratch, index, stop, spare = range(7)
    pointers = (*range(7, 16), 0)

    def _put(self, instruction: int) -> None:
        self.code += instruction.to_bytes(4, "little")

    def _add(self, to: int, a: int, b: int) -> None:
        self._put(0x8B000000 | b << 16 | a << 5 | to)

    def _access(self, opcode: int, register: int, base: int, offset: int, unit: int) -> None:
        if offset % unit or not 0 <= offset < 4096 * unit:
            self.add_word(_FAR, base, offset)
            base, offset = _FAR, 0
        self._put(opcode | offset // unit << 10 | base << 5 | register)

    def _compare_and_jump(self, condition: str, a: int, b: int) -> None:
        self._put(0xEB00001F | b << 16 | a << 5)
        self._put(0x54000000 | _CONDITIONS[condition])

    def aim(self, jump: int, target: int) -> None:
        distance = (target - jump) // 4 + 1
        assert abs(distance) < 1 << 18
        instruction = 0x54000000 | distance % (1 << 19) << 5 | self.code[jump - 4] & 15
        self.code[jump - 4 : jump] = instruction.to_bytes(4, "little")

    def enter(self, pointers: int) -> None:
        """No register that is used needs saving."""

    def leave(self, pointers: int) -> None:
        self._put(0xD65F03C0)

    def set_word(self, to: int, value: int) -> None:
        self._put(0xD2800000 | (value & 0xFFFF) << 5 | to)  # movz
        for part in range(1, 4):
            if bits := value >> 16 * part & 0xFFFF:
                self._put(0xF2800000 | part << 21 | bits << 5 | to)  # movk

    def add_word(self, to: int, source: int, amount: int) -> None:
        if abs(amount) < 4096:
            opcode = 0xD1000000 if amount < 0 else 0x91000000
            self._put(opcode | abs(amount) << 10 | source << 5 | to)
        else:
            self.set_word(_FAR, amount)
            self._add(to, source, _FAR)

    def move_word(self, register: int, base: int, offset: int, stores: bool = False) -> None:
        self._access(0xF9000000 | (0 if stores else _LOAD), register, base, offset, 8)

    def locate(self, pointer: int) -> tuple[int, int | None]:
        self._add(_LOCATED, pointer, self.index)
        return _LOCATED, None

    def move(
        self, register: int, size: int, base: int, index: int | None, offset: int, stores: bool
    ) -> None:
        unit = size if self.lanes == SINGLE else 16
        self._access(
            _STORES[unit] | (0 if stores else _LOAD), _VECTORS[register], base, offset, unit
        )

    def prefetch(self, base: int, index: int | None, offset: int) -> None:
        self._access(0xF9800000, 0, base, offset & -8, 8)

    def broadcast(self, to: int, size: int, base: int) -> None:
        self._put((0x4D40CC00 if size == 8 else 0x4D40C800) | base << 5 | _VECTORS[to])  # ld1r

    def literal(self, to: int, size: int, bits: int) -> None:
        self.set_word(self.spare, bits)
        self._put(0x4E000C00 | size << 16 | self.spare << 5 | _VECTORS[to])  # dup

    def compute(self, name: str, size: int, to: int, a: int, b: int) -> None:
        single, double = self.lanes == SINGLE, _DOUBLE if size == 8 else 0
        unary = _VECTORS[a] << 5 | _VECTORS[to]
        if name in _BINARY:
            self._put(_BINARY[name][single] | double | _VECTORS[b] << 16 | unary)
        elif name in _UNARY:
            self._put(_UNARY[name][single] | double | unary)
        elif name in _BITWISE:
            self._put(_BITWISE[name] | _VECTORS[b] << 16 | unary)
        elif name == "cast":
            self._put((0x1E22C000 if double else 0x1E624000) | unary)
        else:
            assert name == "not_equal"
            self.compute("equal", size, to, a, b)
            self._put(0x6E205800 | _VECTORS[to] << 5 | _VECTORS[to])  # not
