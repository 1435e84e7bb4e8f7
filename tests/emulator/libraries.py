"""Stand-ins for cuBLAS and for CuPy's functions, in which NumPy does the work."""

import functools
import warnings

import ml_dtypes
import numpy as np

from .errors import Violation
from .runtime import gather, move_array

ACCUMULATORS = {
    "float16": "float32",
    "bfloat16": "float32",
    **{name: name for name in ("float32", "float64", "complex64", "complex128")},
}
INT_MAX = 2**31 - 1


def _stack_layout(name, matrices, batch, rows, columns, itemsize):
    """Return the shape and strides of the stack as it is stored: batch, column, row."""
    if matrices.transposed:
        rows, columns = columns, rows
    if not max(1, rows) <= matrices.leading <= INT_MAX:
        raise Violation(
            f"gemm: the leading dimension of {name} is {matrices.leading}, for {rows} rows"
        )
    if matrices.address % itemsize:
        raise Violation(f"gemm: {name} is misaligned at {matrices.address:#x}")
    strides = (matrices.batch_stride * itemsize, matrices.leading * itemsize, itemsize)
    return (batch, columns, rows), strides


def _overlaps_itself(shape, strides):
    offsets = sum(np.ix_(*(np.arange(n) * step for n, step in zip(shape, strides, strict=True))))
    return np.unique(offsets).size < offsets.size


def gemm(device, product):
    name, m, n, k, batch, a, b, c, widens = product
    if name not in ACCUMULATORS:
        raise Violation(f"gemm: cuBLAS has no product of {name}")
    if not all(0 <= size <= INT_MAX for size in (m, n, k, batch)):
        raise Violation(f"gemm: the sizes {(m, n, k, batch)} are not all counts of 32 bits")
    if c.transposed:
        raise Violation("gemm: cuBLAS cannot transpose its result")
    dtype = np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)

    def read_transposed(label, matrices, rows, columns):
        layout = _stack_layout(label, matrices, batch, rows, columns, dtype.itemsize)
        stored = gather(f"gemm: {label}", device, matrices.address, *layout, dtype)
        return (stored.mT if matrices.transposed else stored).astype(ACCUMULATORS[name])

    if widens and dtype.itemsize != 2:
        raise Violation(f"gemm: cuBLAS has no float32 result for {name}")
    written = np.dtype("float32") if widens else dtype
    shape, strides = _stack_layout("c", c, batch, m, n, written.itemsize)
    if batch > 1 and c.batch_stride < n * c.leading and _overlaps_itself(shape, strides):
        raise Violation("gemm: the matrices of c overlap")
    with np.errstate(all="ignore"):
        result = read_transposed("b", b, k, n) @ read_transposed("a", a, m, k)
        result = result.astype(written, order="C")
    move_array("gemm: c", device, c.address, strides, result, to_device=True)


class DeviceArray:
    """A copy of a NumPy array on a device, as another library would hold it."""

    def __init__(self, driver, device, array):
        array = np.asarray(array)
        # Column-major results stay so, as CuPy's often are.
        strides = array.strides if array.flags.f_contiguous and array.ndim > 1 else None
        stored = np.asarray(array if strides is None else array.T, order="C")
        self.memory = driver.allocate(device, array.nbytes)
        self.shape, self.dtype = array.shape, array.dtype
        move_array("upload", device, self.memory.ptr, stored.strides, stored, to_device=True)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": array.shape,
            "strides": strides,
            "typestr": array.dtype.str,
            "data": (self.memory.ptr if array.size else 0, False),
            "stream": driver.current_stream(device),
        }


def download(operation, device, owner):
    """Return a copy of what has a `__cuda_array_interface__`."""
    interface = owner.__cuda_array_interface__
    shape, text = interface["shape"], interface["typestr"]
    dtype = np.dtype(ml_dtypes.bfloat16 if text == "<V2" else text)
    strides = interface.get("strides") or np.empty(shape, dtype).strides
    return gather(operation, device, interface["data"][0], shape, strides, dtype)


def _check_transform(function, owner, x, n=None, axis=None, s=None, **_options):
    """Refuse what cuFFT would get silently wrong, or CuPy 14.2 would hand to it unprepared."""
    name = function.removeprefix("fft.")
    if x.dtype.kind == "f" and owner.__cuda_array_interface__["data"][0] % (2 * x.itemsize):
        raise Violation(f"{function}: cuFFT needs real input to be aligned as complex")
    if s == x.shape:
        raise Violation(f"{function}: CuPy takes these lengths to be in the order of the shape")
    if name == "irfftn":
        raise Violation(f"{function}: cuFFT takes the outer axes to be Hermitian too")
    if name in ("irfft", "hfft"):
        if x.shape[axis] != n // 2 + 1:
            raise Violation(f"{function}: CuPy does not always crop or pad the input")
        if np.take(x, [0, n // 2 * (1 - n % 2)], axis).imag.any():
            raise Violation(f"{function}: cuFFT may read the imaginary parts that NumPy ignores")


def _lu_factor(a, check_finite):
    import scipy.linalg

    if a.ndim != 2:
        raise Violation("lu_factor: CuPy takes one matrix")
    with warnings.catch_warnings(action="ignore"):
        return scipy.linalg.lu_factor(a, check_finite=check_finite)


def _solve_triangular(a, b, lower, unit_diagonal, check_finite):
    """By substitution, since cuBLAS reads one triangle and reports no zero on the diagonal."""
    if a.shape[:-1] != b.shape[:-1] or a.dtype != b.dtype:
        raise Violation("solve_triangular: CuPy neither broadcasts nor promotes")
    x, size = b.copy(), a.shape[-1]
    for i in range(size) if lower else reversed(range(size)):
        known = slice(i) if lower else slice(i + 1, size)
        x[..., i, :] -= (a[..., i : i + 1, known] @ x[..., known, :])[..., 0, :]
        x[..., i, :] /= 1 if unit_diagonal else a[..., i, i, None]
    return x


CUPYX = {
    "cupyx.scipy.linalg.lu_factor": _lu_factor,
    "cupyx.scipy.linalg.solve_triangular": _solve_triangular,
}


def call(driver, device, function, arguments, options):
    shared = []  # CuPy works on the memory that it is given, so what NumPy changes is copied back

    def to_host(value):
        if type(value) in (list, tuple):
            return type(value)(map(to_host, value))
        if isinstance(value, np.ndarray):
            raise Violation(f"{function}: CuPy takes no host array")
        if hasattr(value, "__cuda_array_interface__"):
            array, interface = download(function, device, value), value.__cuda_array_interface__
            places = [interface["data"][0], *(interface.get("strides") or ())]
            if any(place % array.itemsize for place in places):
                raise Violation(f"{function}: CuPy needs elements to be aligned to their size")
            shared.append((array, array.tobytes(), interface))
            return array
        return value

    def to_device(value):
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(to_device, value))
        if isinstance(value, (np.ndarray, np.generic)):
            return DeviceArray(driver, device, value)
        return value

    implementation = CUPYX.get(function) or functools.reduce(getattr, function.split("."), np)
    if function.startswith("fft."):
        _check_transform(function, arguments[0], to_host(arguments[0]), **options)
    options = {name: to_host(value) for name, value in options.items()}
    with np.errstate(all="ignore"):
        result = implementation(*map(to_host, arguments), **options)
    for array, before, interface in shared:
        if array.tobytes() != before:
            strides = interface.get("strides") or array.strides
            move_array(function, device, interface["data"][0], strides, array, to_device=True)
    return to_device(result)
