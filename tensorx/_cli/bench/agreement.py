"""Whether two libraries computed the same result."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorx._cli import dtypes
from tensorx._cli.bench.case import Shape

_SAMPLE_SIZE = 1 << 16
_EDGE_SIZE = 256

_TOLERANCES = {
    "float16": 2e-3,
    "bfloat16": 2e-2,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-11,
    "complex128": 1e-11,
}


@dataclass(frozen=True)
class Sample:
    """Enough of a result to check it, and little enough to send between processes."""

    shape: Shape
    dtype: str
    values: NDArray[Any]


def take_sample(array: NDArray[Any], dtype: str) -> Sample:
    """Keep all of a small result. Of a large one, keep both ends and a random sample."""
    flat = array.reshape(-1)
    if flat.size > _SAMPLE_SIZE:
        # A regular stride could fall in step with the rows and only ever see one column.
        scatter = np.random.default_rng(0).integers(0, flat.size, _SAMPLE_SIZE)
        flat = np.concatenate([flat[:_EDGE_SIZE], flat[scatter], flat[-_EDGE_SIZE:]])
    return Sample(array.shape, dtype, flat.copy())


def difference(found: Sample, expected: Sample, case_dtype: str) -> str | None:
    """Describe how `found` differs from `expected`, or return None if they agree.

    Integers must be equal. Floats use the tolerance of the least precise dtype, relative to the
    value plus the mean magnitude, which allows for cancellation.
    """
    if found.shape != expected.shape:
        return f"shape {found.shape}, not {expected.shape}"
    if found.dtype in dtypes.INEXACT or expected.dtype in dtypes.INEXACT:
        tolerance = max(_TOLERANCES.get(d, 0) for d in (found.dtype, expected.dtype, case_dtype))
        wide = expected.values.astype(np.complex128)
        finite = np.abs(wide[np.isfinite(wide)])
        typical = float(finite.mean()) if finite.size else 0.0
        close = np.isclose(found.values, wide, tolerance, tolerance * typical, equal_nan=True)
    else:
        close = found.values == expected.values
    if close.all():
        return None
    first = int(np.argmin(close))
    return (
        f"{close.size - np.count_nonzero(close)} of {close.size} checked values differ, "
        f"such as {found.values[first]!s} for {expected.values[first]!s}"
    )
