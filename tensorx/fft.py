"""Discrete Fourier transforms, under the array API standard's names.

`n`, or `s` for several axes, is the length of the signal: the input is cut or padded with zeros to
fit. `norm` is "backward" (the inverse divides by n), "forward" or "ortho" (both divide by sqrt(n)).
"""

from ._ops.fourier.functions import (
    fft,
    fft2,
    fftfreq,
    fftn,
    fftshift,
    hfft,
    ifft,
    ifft2,
    ifftn,
    ifftshift,
    ihfft,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftfreq,
    rfftn,
)
from ._runtime.hints.attributes import explain_module as _explain_module

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_explain_module(globals())
