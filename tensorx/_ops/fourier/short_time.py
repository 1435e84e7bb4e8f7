"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ..._core import (
    LINEAR,
    as_tensor,
    integer_argument,
    pairs_view,
    primitive,
    refuse_if,
    tensor_beside,
    window_view,
)
from ..._runtime.op import op
from ..dtypes import astype, computing_dtype, real_dtype
from ..moments import floating_result
from ..padding import pad
from .rules import along_axis
from .transform import resized

if TYPE_CHECKING:
    from ..._core import Operand, Tensor
    from ..._runtime.names.call import Call

PadMode: TypeAlias = Literal["reflect", "constant", "replicate", "circular"]

_PAD_MODES: dict[str, Any] = {
    "reflect": "reflect",
    "constant": "constant",
    "replicate": "edge",
    "circular": "wrap",
}
_LEAST_OVERLAP = 1e-11  # of the squared windows, at which a sample can still be recovered


def _margins(n_fft: int, width: int) -> tuple[int, int]:
    """Return how much of a frame lies before its window, and after."""
    return (n_fft - width) // 2, (n_fft - width + 1) // 2


def _framing(
    name: str, x: Tensor, n_fft: int, hop: int | None, width: int | None, window: Operand | None
) -> tuple[int, int, Tensor]:
    """Return the length of a frame, the hop, and the window centred in a frame."""
    n_fft = integer_argument(n_fft, "n_fft", name)
    hop = n_fft // 4 if hop is None else integer_argument(hop, "hop_length", name)
    width = n_fft if width is None else integer_argument(width, "win_length", name)
    if not 0 < width <= n_fft:
        raise ValueError(f"{name}: expected 0 < win_length <= n_fft, not {width} and {n_fft}")
    if hop < 1:
        raise ValueError(f"{name}: hop_length, by default n_fft // 4, must be positive, not {hop}")
    if window is None:
        window = x.new_ones(width, dtype=real_dtype(x.dtype))
    window = tensor_beside(window, x, name)
    if window.shape != (width,):
        raise ValueError(f"{name}: the window must have the shape ({width},), not {window.shape}")
    if window.device != x.device:
        raise ValueError(f"{name}: the window is on {window.device}, and the input on {x.device}")
    dtype = computing_dtype(window.dtype) if window.dtype.kind in "fc" else real_dtype(x.dtype)
    window = astype(window, dtype, copy=False)
    return n_fft, hop, window if width == n_fft else pad(window, _margins(n_fft, width))


def _frames_vjp(g: Tensor, size: int, hop: int, length: int) -> Tensor:
    return _overlap_add(g, size, hop, length)


@primitive(vjp=[_frames_vjp], jvp=LINEAR)
def _frames(x: Tensor, size: int, hop: int, length: int) -> Tensor:
    """Return a view, whose gradient as a primitive is faster than that of any overlapping view."""
    return window_view(x, x.ndim - 1, size, hop, 1)


@primitive(vjp=[lambda g, size, hop, length: _frames(g, size, hop, length)], jvp=LINEAR)
def _overlap_add(frames: Tensor, size: int, hop: int, length: int) -> Tensor:
    """Return the sum of the frames, each of which starts `hop` after the one before."""
    count = frames.shape[-2]
    total = frames.new_zeros((*frames.shape[:-2], length))
    places = window_view(total, total.ndim - 1, size, hop, 1)
    # Neither one frame nor one hop of every frame overlaps itself. Take whichever are fewer.
    if count * hop < size:
        for i in range(count):
            places[..., i, :].add_(frames[..., i, :])
    else:
        for start in range(0, size, hop):
            places[..., start : start + hop].add_(frames[..., start : start + hop])
    return total


def _frequencies_for_time(call: Call) -> Any:
    """The frames take the name of the time axis."""
    names = call.names()
    return call.run(lambda y: names and (*names[:-1], None, names[-1], None)[: y.ndim])


def _time_for_frequencies(call: Call) -> Any:
    names = call.names()
    return call.run((*names[:-2], *names[-1:]))


@op(_frequencies_for_time)
def stft(
    x: Operand,
    /,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Operand | None = None,
    center: bool = True,
    pad_mode: PadMode = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """Return the short-time Fourier transform, with the shape (..., frequencies, frames).

    Args:
        x: Signals along the last axis.
        n_fft: The length of a frame.
        hop_length: The samples from one frame to the next. By default n_fft // 4.
        win_length: The length of the window, which is centred in the frame. By default n_fft.
        window: What each frame is multiplied by. By default ones.
        center: Whether to pad both ends by n_fft // 2, so that frame t centres on t * hop_length.
        pad_mode: That padding: "reflect", "constant" (zeros), "replicate" or "circular".
        normalized: Whether to divide by the square root of n_fft.
        onesided: Whether to keep only n_fft // 2 + 1 frequencies. By default so for real frames.
        return_complex: If False, real and imaginary parts lie along a last axis of size 2.
        align_to_window: Whether window t, and not its frame, starts at sample t * hop_length.
            The frames then reach beyond the signal's ends. Only with center=False.

    Example:
        >>> tx.stft(tx.ones(100), 16, hop_length=10).shape
        (9, 11)
    """
    x = as_tensor(x, "stft")
    if x.ndim == 0 or x.shape[-1] == 0:
        raise ValueError(f"stft: expected samples along the last axis, not the shape {x.shape}")
    if not isinstance(pad_mode, str) or pad_mode not in _PAD_MODES:
        raise ValueError(f"stft: pad_mode must be one of {', '.join(_PAD_MODES)}, not {pad_mode!r}")
    x = astype(x, computing_dtype(floating_result(x.dtype)), copy=False)
    n_fft = integer_argument(n_fft, "n_fft", "stft")
    border = n_fft // 2 if center else 0
    if center and align_to_window is not None:
        raise ValueError("stft: align_to_window needs center=False")
    if align_to_window and win_length is not None:
        width = integer_argument(win_length, "win_length", "stft")
        if width > x.shape[-1]:
            raise ValueError(f"stft: a window of {width} does not fit {x.shape[-1]} samples")
        if 0 < width < n_fft:
            x = pad(x, [(0, 0)] * (x.ndim - 1) + [_margins(n_fft, width)])
    if n_fft > x.shape[-1] + 2 * border:
        raise ValueError(f"stft: a frame of {n_fft} does not fit {x.shape[-1]} samples")
    if pad_mode in ("reflect", "circular") and border + (pad_mode == "reflect") > x.shape[-1]:
        raise ValueError(f"stft: {pad_mode!r} cannot pad {x.shape[-1]} samples by {border}")
    n_fft, hop, weights = _framing("stft", x, n_fft, hop_length, win_length, window)
    is_complex = "c" in (x.dtype.kind, weights.dtype.kind)
    if onesided and is_complex:
        raise ValueError("stft: the spectrum of a complex signal or window cannot be onesided")
    if center:
        x = pad(x, [(0, 0)] * (x.ndim - 1) + [(border, border)], _PAD_MODES[pad_mode])
    frames = _frames(x, n_fft, hop, x.shape[-1])
    if window is not None or win_length is not None:
        frames = frames * weights
    function = "rfft" if onesided or (onesided is None and not is_complex) else "fft"
    y = along_axis(function, frames, None, -1, "ortho" if normalized else "backward").mT
    return y if return_complex or return_complex is None else pairs_view(y, "stft")


@op(_time_for_frequencies)
def istft(
    x: Operand,
    /,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Operand | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """Return the inverse of `stft` with the same arguments, by weighted overlap-add.

    Raises ValueError if a sample lies where all the windows are zero.

    Args:
        x: Complex spectra with the shape (..., frequencies, frames).
        onesided: Whether x has n_fft // 2 + 1 frequencies. By default, unless it has n_fft.
        length: The number of samples, to which the signal is cut or padded with zeros.
        return_complex: Whether the signal is complex. Then x must have all n_fft frequencies.

    Example:
        >>> tx.istft(tx.stft(tx.arange(6.0), 4), 4).round().tolist()[1:]
        [1.0, 2.0, 3.0, 4.0, 5.0]
    """
    x = as_tensor(x, "istft")
    if x.dtype.kind != "c":
        raise TypeError(f"istft: expected complex spectra, not {x.dtype}; see view_as_complex")
    if x.ndim < 2 or x.shape[-1] == 0:
        raise ValueError(f"istft: expected the shape (..., frequencies, frames), not {x.shape}")
    n_fft, (frequencies, count) = integer_argument(n_fft, "n_fft", "istft"), x.shape[-2:]
    onesided = frequencies != n_fft if onesided is None else onesided
    if frequencies != (expected := n_fft // 2 + 1 if onesided else n_fft):
        raise ValueError(f"istft: expected {expected} frequencies, not the shape {x.shape}")
    n_fft, hop, weights = _framing("istft", x, n_fft, hop_length, win_length, window)
    if hop > (n_fft if win_length is None else win_length):
        raise ValueError(f"istft: a hop_length of {hop} leaves gaps between the windows")
    if return_complex and onesided:
        raise ValueError("istft: a onesided spectrum has a real signal; drop return_complex")
    if weights.dtype.kind == "c" and not return_complex:
        raise ValueError("istft: a complex window needs return_complex=True")
    start, span = n_fft // 2 if center else 0, n_fft + hop * (count - 1)
    if length is None:
        length = span - 2 * start
    elif (length := integer_argument(length, "length", "istft")) < 0:
        raise ValueError(f"istft: length must not be negative, not {length}")

    function = "ifft" if return_complex else "irfft"
    frames = along_axis(function, x.mT, n_fft, -1, "ortho" if normalized else "backward")
    kept = slice(start, start + length)
    signal = _overlap_add(frames * weights, n_fft, hop, span)[..., kept]
    squares = weights * weights
    overlap = _overlap_add(squares.expand(count, n_fft), n_fft, hop, span)[kept]
    refuse_if(
        overlap.abs() < _LEAST_OVERLAP,
        "istft: the windows overlap to zero at some sample, which cannot be recovered; use a "
        "shorter hop_length, or center=True if the window starts or ends with zero",
    )
    signal = signal / overlap
    return signal if signal.shape[-1] == length else resized(signal, (*x.shape[:-2], length))
