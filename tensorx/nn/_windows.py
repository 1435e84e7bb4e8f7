"""Where a kernel's windows lie on images."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from .._core import Kernel, integer_argument, new_tensor, window_view
from .._ops.dtypes import computing_dtype
from .._runtime.arguments import is_listed

if TYPE_CHECKING:
    from .._core import Tensor

Size2d: TypeAlias = int | Sequence[int]
Pair: TypeAlias = tuple[int, ...]

_MAX_TAPS, _MAX_SPAN, _MAX_STEP = 49, 16, 4  # of a window that a CUDA kernel unrolls
GEOMETRY_RECORDS: dict[str, tuple[str, ...]] = {
    "geometry": (
        *("images", "channels", "height", "width", "out_channels", "out_height", "out_width"),
        *("taps_down", "taps_across", "step_down", "step_across", "pad_down", "pad_across"),
        *("gap_down", "gap_across", "groups"),
    )
}


def backward_input_kernel(name: str) -> Kernel:
    """Declare a kernel for `Windows.backward_input`."""
    return Kernel(
        name,
        outputs=("out",),
        inputs=("grad", "indices", "weight"),
        records=GEOMETRY_RECORDS,
        reals=("divisor",),
    )


def pair(value: Size2d, what: str, least: int, name: str) -> Pair:
    given = list(value) if is_listed(value) and len(value) <= 2 else [value]
    numbers = tuple(integer_argument(number, what, name) for number in given)
    if not numbers or min(numbers) < least:
        raise ValueError(f"{name}: {what} must be one or two integers of {least} or more: {value}")
    return numbers[0], numbers[-1]


def as_images(x: Tensor, name: str) -> Tensor:
    if x.ndim not in (3, 4) or 0 in x.shape[-2:]:
        raise ValueError(
            f"{name}: expected the axes ([batch,] channel, row, column), not {x.shape}"
        )
    return x if x.ndim == 4 else x[None]


class Windows(NamedTuple):
    """Each field has a number for rows and one for columns."""

    image: Pair
    result: Pair
    kernel: Pair
    stride: Pair
    padding: Pair  # before the image; after it comes as much as the result needs
    dilation: Pair

    def padded_size(self) -> Pair:
        return tuple(
            max(before + size, (count - 1) * step + (taps - 1) * gap + 1)
            for size, count, taps, step, before, gap in zip(*self, strict=True)
        )

    def interior(self, padded: Tensor) -> Tensor:
        (top, left), (height, width) = self.padding, self.image
        return padded[..., top : top + height, left : left + width]

    def padded(self, x: Tensor, value: float = 0) -> Tensor:
        if self.padded_size() == self.image:
            return x
        padded = x.new_zeros((*x.shape[:2], *self.padded_size()))
        self.interior(padded.fill_(value) if value else padded).fill_(x)
        return padded

    def on(self, padded: Tensor) -> Tensor:
        """Return a view with the axes (batch, channel, row, column, tap down, tap across)."""
        for axis in range(2):
            padded = window_view(
                padded, 2 + axis, self.kernel[axis], self.stride[axis], self.dilation[axis]
            )
        return padded[:, :, : self.result[0], : self.result[1]]

    def fits_kernel(self, kernel: Kernel, x: Tensor) -> bool:
        height, width = self.padded_size()
        small = (height + 64) * (width + 64 * self.stride[1]) < 1 << 30
        return small and x.size > 0 and kernel.exists(computing_dtype(x.dtype), x.device)

    def fits_cuda(self, kernel: Kernel, x: Tensor, channels: int) -> bool:
        """Whether x is on CUDA, and 32 bits can count so many channels of its padded images."""
        if x.device.type != "cuda" or not (channels and self.fits_kernel(kernel, x)):
            return False
        return len(x) * channels * math.prod(self.padded_size()) < (1 << 31) - (1 << 24)

    def can_unroll(self, kernel: Kernel, x: Tensor, channels: int) -> bool:
        """Whether a kernel of cuda_src/windows.cu can do the work."""
        spans = ((taps - 1) * gap for taps, gap in zip(self.kernel, self.dilation, strict=True))
        return (
            self.fits_cuda(kernel, x, channels)
            and math.prod(self.kernel) * max(x.itemsize // 4, 1) <= _MAX_TAPS
            and max(spans) < _MAX_SPAN
            and max(self.stride) <= _MAX_STEP
        )

    def geometry(
        self, images: int, channels: int, out_channels: int, groups: int
    ) -> tuple[int, ...]:
        """Return a kernel's `geometry` field, in the order of GEOMETRY_RECORDS."""
        rest = (n for field in self[1:] for n in field)
        return (images, channels, *self.image, out_channels, *rest, groups)

    def backward_input(
        self,
        name: str,
        kernel: Kernel,
        g: Tensor,
        channels: int,
        *,
        indices: Tensor | None = None,
        weight: Tensor | None = None,
        divisor: int = 1,
    ) -> Tensor:
        """Return the gradient of the input images, by a kernel that unrolls the windows."""
        out = new_tensor((len(g), channels, *self.image), g.dtype, g.device, False, name)
        kernel.launch(
            name,
            g.dtype,
            out=out,
            grad=g.contiguous(),
            indices=indices,
            weight=weight,
            geometry=self.geometry(len(g), channels, g.shape[1], channels),
            divisor=divisor,
        )
        return out


def place_windows(
    name: str,
    image: Pair,
    kernel: Pair,
    stride: Pair,
    padding: tuple[Pair, Pair],
    dilation: Pair,
    ceil_mode: bool = False,
) -> Windows:
    result = []
    for size, taps, step, before, after, gap in zip(
        image, kernel, stride, *padding, dilation, strict=True
    ):
        room = before + size + after - (taps - 1) * gap - 1
        count = (-(-room // step) if ceil_mode else room // step) + 1
        result.append(count - (ceil_mode and (count - 1) * step >= before + size))
    if min(result) < 1:
        raise ValueError(
            f"{name}: a kernel of {kernel} with the dilation {dilation} does not fit images of "
            f"{image} with the padding {padding[0]}"
        )
    return Windows(image, tuple(result), kernel, stride, padding[0], dilation)
