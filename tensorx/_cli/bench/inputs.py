"""The data of a case: the same values in every process."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorx._cli import dtypes
from tensorx._cli.bench.case import Case, Shape

_INTEGER_BOUND = 100  # fits every integer dtype


def make_inputs(case: Case) -> dict[str, NDArray[Any]]:
    """Return the inputs by name. NumPy has no bfloat16, so those values come as float32."""
    generator = np.random.default_rng(case.size)
    inputs = {
        name: _draw(generator, shape, case.input_dtype, case.operation.positive)
        for name, shape in zip("abc", case.shapes, strict=False)
    }
    if case.operation.form == "definite":
        a, size = inputs["a"], case.shapes[0][-1]
        inputs["a"] = (a + a.conj().mT) / (8 * size**0.5) + 3 * np.eye(size, dtype=a.dtype)
    return inputs


def scatter_rows(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return the values, columns and row starts of a square matrix with those rows' values."""
    size = len(values)
    values = values[:, :size]
    count = values.shape[1]
    columns = np.random.default_rng(size).integers(0, size - count + 1, values.shape)
    columns = np.sort(columns) + np.arange(count)  # ascending and distinct
    index = np.int32 if values.size < 2**31 else np.int64
    return values.ravel(), columns.ravel().astype(index), np.arange(size + 1, dtype=index) * count


def _draw(generator: np.random.Generator, shape: Shape, dtype: str, positive: bool) -> NDArray[Any]:
    if dtype == "bool":
        return np.ones(shape, bool) if positive else generator.integers(0, 2, shape, bool)
    if dtype in dtypes.INTEGERS:
        low = 1 if positive else 0 if dtype in dtypes.UNSIGNED else -_INTEGER_BOUND
        return np.asarray(generator.integers(low, _INTEGER_BOUND, shape, np.dtype(dtype)))

    parts = 2 if dtype in dtypes.COMPLEX else 1
    precision = np.dtype(dtypes.arithmetic_dtype(dtype))
    values: NDArray[Any] = generator.random((*shape, parts), precision)
    values *= 4
    values += 0.125 if positive else -2
    if dtype == "bfloat16":
        # Truncated here, so that no library's rounding changes the inputs.
        values.view(np.uint32)[...] &= np.uint32(0xFFFF0000)
    elif dtype == "float16":
        values = values.astype(dtype)
    else:
        values = values.view(dtype)
    return values.reshape(shape)
