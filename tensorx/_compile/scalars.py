"""Turns runs of launches on tiny tensors into straight-line code on single numbers."""

from __future__ import annotations

import math
from itertools import product
from operator import mul

from .._core import DType
from .._runtime.chain import MAX_SCALAR_STEPS, Scalar
from .._runtime.dtypes import float32, float64
from .ir import HOST, Launch, Window

MAX_ELEMENTS, MAX_PRODUCTS = 12, 64  # of one launch
_MAX_STEPS = 8 * MAX_PRODUCTS  # that one launch can add, its stores included

Cell = tuple[int, int]  # a buffer and an offset


def _cells(window: Window) -> list[Cell]:
    offsets = [window.offset]
    for size, stride in zip(window.shape, window.strides, strict=True):
        offsets = [offset + i * stride for offset in offsets for i in range(size)]
    return [(window.buffer, offset) for offset in offsets]


def _is_tiny(launch: Launch, kernels: frozenset[str]) -> bool:
    if launch.kind == "map":
        name, dtype = launch.options
        fits = math.prod(launch.outputs[0].shape) <= MAX_ELEMENTS
        fits = fits and (name == "copy" or (name in kernels))
    elif launch.kind == "reduce":
        dtype = launch.options[2]
        fits = launch.options[:2] == ("sum", "copy") and launch.options[4] == 1
        fits = fits and 0 < math.prod(launch.inputs[0].shape) <= MAX_ELEMENTS
    elif launch.kind == "matmul":
        semiring, dtype = launch.options
        size = math.prod(launch.outputs[0].shape) * launch.inputs[0].shape[-1]
        fits = semiring == "sum_product" and size <= MAX_PRODUCTS
    else:
        return False
    dtypes = (dtype, *[window.dtype for window in (*launch.outputs, *launch.inputs)])
    return fits and all(each is float32 or each is float64 for each in dtypes)


class _Block:
    """Memory is read once at the start, and written once at the end."""

    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self.numbers: dict[Scalar, int] = {}  # of the steps, in order
        self.steps: list[Scalar] = []
        self.written: dict[Cell, int] = {}
        self.dtypes: dict[int, DType] = {}

    def admits(self, launch: Launch) -> bool:
        """Cells of two dtypes in one buffer could overlap."""
        windows = [w for w in (*launch.outputs, *launch.inputs) if w.buffer != HOST]
        return len(self.steps) + len(self.written) + _MAX_STEPS <= MAX_SCALAR_STEPS and all(
            self.dtypes.setdefault(w.buffer, w.dtype) is w.dtype for w in windows
        )

    def _step(self, kernel: str, dtype: DType, *inputs: int, place: Cell | None = None) -> int:
        step = Scalar(kernel, dtype, inputs, place)
        number = self.numbers.setdefault(step, len(self.steps))
        if number == len(self.steps):
            self.steps.append(step)
        return number

    def _cast(self, value: int, dtype: DType) -> int:
        return value if self.steps[value].dtype is dtype else self._step("copy", dtype, value)

    def _read(self, window: Window, dtype: DType) -> list[int]:
        values = [
            self.written[cell]
            if cell in self.written
            else self._step("load", window.dtype, place=cell)
            for cell in _cells(window)
        ]
        return values if dtype is window.dtype else [self._cast(value, dtype) for value in values]

    def _zero(self, dtype: DType) -> int:
        return self._step("load", dtype, place=(HOST, 0))

    def _map(self, launch: Launch) -> list[int]:
        kernel, dtype = launch.options
        operands = [self._read(window, dtype) for window in launch.inputs]
        if kernel == "copy":
            return operands[0]
        return [self._step(kernel, dtype, *inputs) for inputs in zip(*operands, strict=True)]

    def _sum(self, launch: Launch) -> list[int]:
        """In double precision, as the kernel."""
        (out,), (source,) = launch.outputs, launch.inputs
        strides = [0 if size == 1 else stride for size, stride in zip(*out[3:], strict=True)]
        places = _cells(out._replace(shape=source.shape, strides=tuple(strides)))
        totals = dict.fromkeys(_cells(out), self._zero(float64))
        for cell, term in zip(places, self._read(source, launch.options[2]), strict=True):
            totals[cell] = self._step("add", float64, totals[cell], self._cast(term, float64))
        return list(totals.values())

    def _product(self, launch: Launch) -> list[int]:
        (out,), (a, b), dtype = launch.outputs, launch.inputs, launch.options[1]
        values = []
        for *stack, row, column in product(*map(range, out.shape)):
            left = a.offset + sum(map(mul, (*stack, row), a.strides))
            right = b.offset + sum(map(mul, (*stack, 0, column), b.strides))
            lefts = self._read(Window(a.buffer, left, a.dtype, a.shape[-1:], a.strides[-1:]), dtype)
            rights = self._read(
                Window(b.buffer, right, b.dtype, a.shape[-1:], b.strides[-2:-1]), dtype
            )
            total = self._zero(dtype)
            for pair in zip(lefts, rights, strict=True):
                total = self._step("fma", dtype, *pair, total)
            values.append(total)
        return values

    def add(self, launch: Launch) -> None:
        compute = {"map": self._map, "reduce": self._sum, "matmul": self._product}[launch.kind]
        (out,) = launch.outputs
        for cell, value in zip(_cells(out), compute(launch), strict=True):
            self.written[cell] = self._cast(value, out.dtype)
        self.launches.append(launch)

    def as_launch(self, is_seen: dict[int, bool]) -> Launch:
        stores = [
            Scalar("store", self.steps[value].dtype, (value,), cell)
            for cell, value in self.written.items()
            if is_seen[cell[0]]
        ]
        needed = {store.inputs[0] for store in stores}
        for number in reversed(range(len(self.steps))):
            if number in needed:
                needed.update(self.steps[number].inputs)
        renumbered = {old: new for new, old in enumerate(sorted(needed))}
        steps = [
            Scalar(kernel, dtype, tuple([renumbered[each] for each in inputs]), place)
            for kernel, dtype, inputs, place in [*map(self.steps.__getitem__, renumbered), *stores]
        ]

        def windows(kernel: str) -> tuple[Window, ...]:
            used = {step.place[0]: step.dtype for step in steps if step.place and step[0] == kernel}
            return tuple([Window(buffer, 0, dtype, (), ()) for buffer, dtype in used.items()])

        return Launch("program", (steps, len(self.launches)), windows("store"), windows("load"))


def scalarize(launches: list[Launch], local: set[int], kernels: frozenset[str]) -> list[Launch]:
    """`kernels` are the functors that the back end can generate code for."""
    if not kernels:
        return launches
    pieces: list[Launch | _Block] = []
    for launch in launches:
        if _is_tiny(launch, kernels):
            if pieces and isinstance(pieces[-1], _Block) and pieces[-1].admits(launch):
                pieces[-1].add(launch)
                continue
            if (block := _Block()).admits(launch):
                block.add(launch)
                pieces.append(block)
                continue
        pieces.append(launch)
    used: set[int] = set()  # by what comes later
    found = []
    for piece in reversed(pieces):
        if isinstance(piece, _Block):
            piece = piece.as_launch({b: b in used or b not in local for b, _ in piece.written})
            used.update(window.buffer for window in piece.inputs)
            if not piece.outputs:
                continue
        else:
            used.update(window.buffer for window in (*piece.inputs, *piece.outputs))
        found.append(piece)
    return found[::-1]
