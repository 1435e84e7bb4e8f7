"""The forward pass, which reads through copies and constants and removes repeated work.

It only adds launches and redirects reads. `prune.py` then drops what nothing needs.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable

from .._runtime.dtypes import float32, float64, uint8
from .ir import (
    EXACT,
    HOST,
    ONES,
    Buffer,
    Launch,
    Window,
    copy_launch,
    fills,
    is_copy,
    map_launch,
    new_temporary,
    squeezed,
)

MAX_UNROLLED_TERMS, MAX_UNROLLED_DEPTH = 4, 4
MIN_UNROLLED_RESULTS = 64
MIN_REPEATS = 8  # of a strided operand, for which a dense copy pays
# Functors that give their first operand times a function of the second.
_TIMES_SLOPE = {f"{name}_backward" for name in ("sigmoid", "tanh", "gelu", "tanh_gelu", "silu")}
_NOT_NEGATIVE = frozenset(("square", "abs", "exp", "relu"))


def _without_axis(window: Window, axis: int, position: int) -> Window:
    buffer, offset, dtype, shape, strides = window
    offset += position * strides[axis]
    return Window(
        buffer,
        offset,
        dtype,
        shape[:axis] + shape[axis + 1 :],
        strides[:axis] + strides[axis + 1 :],
    )


def _distinct_shape(window: Window) -> tuple[int, ...]:
    """The shape with 1 where the window repeats."""
    return tuple([n if stride else 1 for n, stride in zip(*window[3:], strict=True)])


def _broadcast(window: Window, shape: tuple[int, ...]) -> Window:
    strides = [stride if n > 1 else 0 for n, stride in zip(*window[3:], strict=True)]
    return window._replace(shape=shape, strides=tuple(strides))


def _fold_stack(product: Launch) -> None:
    """A stack of matrices times one matrix is one taller product, which can take an epilogue."""
    (c,), (a, b) = product.outputs, product.inputs
    if len(c.shape) == 2 or any(squeezed(b._replace(shape=(*b.shape[:-2], 1, 1))).strides):
        return
    tall = []
    for window in (c, a):
        _, _, _, sizes, strides = squeezed(window._replace(shape=(*window.shape[:-1], 1)))
        if any(x != y * n for x, y, n in zip(strides, strides[1:], sizes[1:], strict=False)):
            return
        shape = math.prod(sizes), window.shape[-1]
        tall.append(window._replace(shape=shape, strides=((0, *strides)[-1], window.strides[-1])))
    product.outputs = (tall[0],)
    product.inputs = tall[1], b._replace(shape=b.shape[-2:], strides=b.strides[-2:])


class Simplifier:
    """Simplifies one block of launches. `owned` buffers are blank at its start.

    A buffer is *single* if it is owned and one launch fills it. Elementwise work and reductions are
    made to write only those, so that all other writes are plain copies.
    """

    def __init__(self, launches: list[Launch], buffers: list[Buffer], owned: set[int]) -> None:
        self.buffers, self.launches = buffers, list[Launch]()
        written = [(each, out) for each in launches for out in each.outputs]
        counts = Counter(out.buffer for _, out in written)
        self.single = {
            out.buffer
            for launch, out in written
            if counts[out.buffer] == 1 and out.buffer in owned and launch.kind in EXACT
            if fills(out, buffers[out.buffer])
        }
        self.largest_writes: dict[int, int] = {}  # to each buffer, in elements
        for _, out in written:
            size = max(self.largest_writes.get(out.buffer, 0), math.prod(out.shape))
            self.largest_writes[out.buffer] = size
        self.versions: dict[int, int] = {}  # how often each buffer has been written
        self.clones: dict[int, tuple[int, int, int]] = {}  # the original, its version, a distance
        self.latest: dict[int, tuple[Window, Window]] = {}  # a window, and what was copied there
        self.zero_fills: dict[int, Launch] = {}  # of bytes, whose dtype the next use tells
        self.producers: dict[int, tuple[Launch, list[int]]] = {}  # with its inputs' versions
        self.known: dict[Hashable, Window] = {}
        for launch in launches:
            self.add(launch)

    def _temporary(self, like: Window) -> Window:
        window = new_temporary(self.buffers, like)
        self.single.add(window.buffer)
        return window

    def _forwarded(self, window: Window, launch: Launch) -> Window:
        """Return where else the window's elements are, closer to where they were computed."""
        buffer = window.buffer
        clone = self.clones.get(buffer)
        # The copy may have been made so that the launch does not read what it writes.
        if (
            clone
            and all(out.buffer != clone[0] for out in launch.outputs)
            and self.versions.get(clone[0], 0) == clone[1]
        ):
            return self._forwarded(Window(clone[0], window.offset + clone[2], *window[2:]), launch)
        if launch.kind in ("map", "reduce") and (latest := self.latest.get(buffer)):
            place, source = latest
            if source.buffer == HOST and launch.kind == "map":
                fits = source.dtype is window.dtype or not source.offset
                if fits and (place == window or fills(place, self.buffers[buffer])):
                    zeros = (0,) * len(window.shape)
                    return Window(HOST, source.offset, window.dtype, window.shape, zeros)
            elif source.buffer != HOST and place == window:
                return source
            elif source.buffer != HOST:
                # The copy must now be made, and then its source need not be stored as well.
                del self.latest[buffer]
        return window

    def add(self, launch: Launch) -> None:
        if launch.kind == "fence":
            self.known.clear()
            return
        for window in (*launch.outputs, *launch.inputs) if self.zero_fills else ():
            if fill := self.zero_fills.pop(window.buffer, None):
                self._retype(fill, window)
        if launch.body is not None:  # whose reads stay as they are
            self._append(launch)
            return
        if launch.kind == "map":
            launch.outputs = (squeezed(launch.outputs[0]),)
            launch.inputs = tuple(map(squeezed, launch.inputs))
        launch.inputs = tuple([self._forwarded(window, launch) for window in launch.inputs])
        if launch.kind == "matmul":
            _fold_stack(launch)
            if self._add_outer_product(launch):
                return
        if launch.kind == "map" and self._add_times_slope(launch):
            return
        if launch.kind == "reduce" and self._add_short_sum(launch):
            return
        if launch.kind in EXACT and launch.outputs[0].buffer in self.single:
            self._add_single(launch)
        elif launch.kind in ("map", "reduce") and not is_copy(launch):
            out = launch.outputs[0]
            launch.outputs = (self._temporary(out),)
            self._add_single(launch)
            self.add(copy_launch(out, launch.outputs[0]))
        else:
            self._append(launch)

    def _retype(self, fill: Launch, use: Window) -> None:
        (out,), size = fill.outputs, use.dtype.itemsize
        if len(out.shape) == 1 and out.shape[0] % size == 0:
            shape = (out.shape[0] // size,)
            fill.options = ("copy", use.dtype)
            fill.outputs = (squeezed(Window(out.buffer, 0, use.dtype, shape, (size,))),)
            fill.inputs = (squeezed(Window(HOST, 0, use.dtype, shape, (0,))),)

    def _add_single(self, launch: Launch) -> None:
        (out,) = launch.outputs
        if launch.kind == "map" and len(out.shape) > 1 and not is_copy(launch):
            launch.inputs = tuple([self._made_dense(window, out) for window in launch.inputs])
        versions = [self.versions.get(window.buffer, 0) for window in launch.inputs]
        key = (launch.kind, launch.options, out[1:], launch.inputs, *versions)
        first = self.known.setdefault(key, out)
        if first is not out and not is_copy(launch):
            self._append(copy_launch(squeezed(out), squeezed(first)))
            return
        self._append(launch)
        if launch.kind == "map":
            self.producers[out.buffer] = launch, versions

    def _note_write(self, buffer: int) -> None:
        self.versions[buffer] = self.versions.get(buffer, 0) + 1
        self.clones.pop(buffer, None)
        self.latest.pop(buffer, None)

    def _append(self, launch: Launch) -> None:
        copies = is_copy(launch)
        if copies and launch.outputs == launch.inputs:
            return
        self.launches.append(launch)
        for out in launch.outputs:
            self._note_write(out.buffer)
        if not copies:
            return
        (out,), (source,) = launch.outputs, launch.inputs
        buffer = self.buffers[out.buffer]
        if source.buffer == HOST or source.buffer in self.single:
            self.latest[out.buffer] = out, source
        if not fills(out, buffer):
            return
        if source.buffer == HOST:
            if out.dtype is uint8 and not source.offset:
                self.zero_fills[out.buffer] = launch
        elif source.strides == out.strides and buffer.role == "temporary":
            version = self.versions.get(source.buffer, 0)
            self.clones[out.buffer] = source.buffer, version, source.offset

    def _made_dense(self, window: Window, out: Window) -> Window:
        """Copy once an operand that is repeated for each row, if it has gaps along the rows.

        So too one that is part of a larger tensor which is written in place, since a pass cannot
        write to what it reads elsewhere.
        """
        if 0 not in window.strides or window.buffer == HOST:
            return window
        inner, shape = out.strides.index(min(out.strides)), _distinct_shape(window)
        has_gaps = window.strides[inner] not in (0, window.dtype.itemsize) and shape[inner] >= 16
        is_overwritten = self.largest_writes.get(window.buffer, 0) >= math.prod(window.shape)
        if math.prod(shape) * MIN_REPEATS > math.prod(window.shape):
            return window
        if not has_gaps and (window.buffer in self.single or not is_overwritten):
            return window
        dense = self._temporary(out._replace(dtype=window.dtype, shape=shape))
        self.add(copy_launch(dense, window._replace(shape=shape)))
        return _broadcast(dense, window.shape)

    def _add_outer_product(self, launch: Launch) -> bool:
        """A product of depth 1 is elementwise, and so can be fused."""
        (out,), (a, b), (semiring, dtype) = launch.outputs, launch.inputs, launch.options
        if a.shape[-1] != 1 or semiring != "sum_product" or dtype not in (float32, float64):
            return False
        a = a._replace(shape=out.shape, strides=(*a.strides[:-1], 0))
        b = b._replace(shape=out.shape, strides=(*b.strides[:-2], 0, b.strides[-1]))
        zero = Window(HOST, 0, dtype, out.shape, (0,) * len(out.shape))
        self.add(map_launch("fma", dtype, out, a, b, zero))  # which keeps the sign of a zero
        return True

    def _add_times_slope(self, launch: Launch) -> bool:
        """Compute an activation's slope apart, so that all gradients that pass it share that."""
        (kernel, dtype), out = launch.options, launch.outputs[0]
        if kernel not in _TIMES_SLOPE or dtype not in ONES:
            return False
        gradient, x = launch.inputs
        if gradient[:2] == (HOST, ONES[dtype]):
            return False
        shape = _distinct_shape(x)
        slope = self._temporary(x._replace(dtype=dtype, shape=shape))
        one = Window(HOST, ONES[dtype], dtype, shape, (0,) * len(shape))
        self.add(map_launch(kernel, dtype, slope, one, x._replace(shape=shape)))
        self.add(map_launch("multiply", dtype, out, gradient, _broadcast(slope, out.shape)))
        return True

    def _producer(self, window: Window) -> Launch | None:
        """The elementwise launch that gave just this window, if it would give the same now."""
        launch, versions = self.producers.get(window.buffer, (None, []))
        if launch is None or launch.outputs[0] != window:
            return None
        now = [self.versions.get(each.buffer, 0) for each in launch.inputs]
        return launch if now == versions else None

    def _sliced(self, window: Window, axis: int, position: int, depth: int) -> Window:
        """Return one position on an axis, computed on its own if it comes from a short chain."""
        launch = self._producer(window) if depth else None
        if launch is None:
            return _without_axis(window, axis, position)
        inputs = [self._sliced(each, axis, position, depth - 1) for each in launch.inputs]
        out = self._temporary(_without_axis(window, axis, position))
        self.add(Launch("map", launch.options, (out,), tuple(inputs)))
        return out

    def _add_short_sum(self, launch: Launch) -> bool:
        """Sum a few terms by elementwise additions, where that is as accurate as the kernel."""
        reducer, functor, dtype, axes, divisor = launch.options[:5]
        (out,), source = launch.outputs, launch.inputs[0]
        if (reducer, functor) != ("sum", "copy") or not dtype is source.dtype is out.dtype:
            return False
        long = [axis for axis, size in enumerate(source.shape) if size != 1]
        summed = [place for place, axis in enumerate(long) if axes >> axis & 1]
        source, out = squeezed(source), squeezed(out)
        count = math.prod(source.shape) // math.prod(out.shape)
        if dtype not in (float32, float64) or divisor != 1 or len(summed) > 1:
            return False
        if not 1 <= count <= MAX_UNROLLED_TERMS or math.prod(out.shape) < MIN_UNROLLED_RESULTS:
            return False
        if dtype is float32 and count > 2 and not self._is_not_negative(source):
            return False  # terms that cancel need the kernel's wider total
        terms = [source]
        if summed:
            terms = [self._sliced(source, summed[0], i, MAX_UNROLLED_DEPTH) for i in range(count)]
        total = Window(HOST, 0, dtype, out.shape, (0,) * len(out.shape))
        if summed and self._is_not_negative(source):  # so that there is no -0 to turn into 0
            total = terms.pop(0)
        for term in terms:
            before, total = total, out if term is terms[-1] else self._temporary(out)
            self.add(map_launch("add", dtype, total, before, term))
        return True

    def _is_not_negative(self, window: Window) -> bool:
        launch = self._producer(window)
        return launch is not None and (
            launch.options[0] in _NOT_NEGATIVE
            or (launch.options[0] == "multiply" and launch.inputs[0] == launch.inputs[1])
        )
