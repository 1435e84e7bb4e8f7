"""`tx.fft` against sums written out, NumPy and mpmath."""

import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import mpmath
import numpy as np
import pytest
import scipy.fft
from support import FLOATS, LAYOUTS, assert_same, make, peak_bytes, read, sample, widened

import tensorx as tx
from tensorx import fft
from tensorx._ops.fourier import cpu
from tensorx._ops.fourier.methods import Method, choose_method

TOLERANCES = {"float16": 2e-2, "bfloat16": 1e-1, "float64": 1e-12, "complex128": 1e-12}
ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
each_precision = pytest.mark.parametrize("real", ["float32", "float64"])


def assert_near(got, expected, dtype):
    got = widened(read(got))
    assert got.shape == expected.shape
    assert np.abs(got - expected).max() <= TOLERANCES.get(dtype, 1e-5) * np.abs(expected).max()


def input_of(name, real, shape):
    is_real = name.startswith(("rfft", "ihfft"))
    return sample(real if is_real else np.result_type(real, 1j).name, shape)


def check(name, array, layout="contiguous", **options):
    """Require a root-mean-square error of a few epsilons, which NumPy's own is part of."""
    x = make(array, layout)
    got, exact = (
        read(getattr(fft, name)(x, **options)),
        getattr(np.fft, name)(widened(array), **options),
    )
    assert (got.shape, got.dtype.kind, got.real.dtype) == (
        exact.shape,
        exact.dtype.kind,
        array.real.dtype,
    )
    bound = 6 * np.finfo(array.dtype).eps * np.linalg.norm(exact)
    assert np.linalg.norm(got - exact) <= bound, (name, array.shape, layout, options)
    assert_same(x, array)


def check_every_form(real, lines, n, axis=1, layout="contiguous"):
    shape = (lines, n) if axis else (n, lines)
    for name in ("fft", "ifft", "rfft", "irfft"):
        check(name, input_of(name, real, shape), layout, n=n, axis=axis)
    for name in ("fft", "ifft"):
        check(name, sample(real, shape), layout, axis=axis)


def written_out(a, axis, sign=-1):
    steps = np.arange(a.shape[axis])
    waves = np.exp(sign * 2j * np.pi * np.outer(steps, steps) / len(steps))
    return np.moveaxis(np.moveaxis(a, axis, -1) @ waves, -1, axis)


@pytest.mark.each_device(share=0.35)
@pytest.mark.parametrize("dtype", ["int32", *FLOATS, "complex64", "complex128"])
def test_the_definitions(dtype):
    array = sample(dtype, (3, 6))
    x, a = make(array, "reversed"), widened(array)
    both = written_out(written_out(a, 0), 1)
    is_double = dtype in ("float64", "complex128")
    assert fft.fft(x).dtype.name == ("complex128" if is_double else "complex64")
    assert_near(fft.fft(x, axis=0), written_out(a, 0), dtype)
    assert_near(fft.fft(x, n=4, norm="ortho"), written_out(a[:, :4], 1) / 2, dtype)
    assert_near(fft.ifft(x), written_out(a, 1, 1) / 6, dtype)
    assert_near(fft.fftn(x), both, dtype)
    assert_near(fft.fft2(x), both, dtype)
    assert_near(fft.ifftn(fft.fftn(x)), a, dtype)
    assert_near(fft.ifft2(fft.fft2(x)), a, dtype)
    if "complex" in dtype:
        for name in ("rfft", "rfft2", "rfftn", "ihfft"):
            with pytest.raises(TypeError, match=f"^{name}: "):
                getattr(fft, name)(x)
        return
    assert_near(fft.rfft(x), written_out(a, 1)[:, :4], dtype)
    assert_near(fft.rfftn(x), both[:, :4], dtype)
    assert_near(fft.irfft(fft.rfft(x, axis=0), n=3, axis=0), a, dtype)
    assert_near(fft.irfftn(fft.rfftn(x)), a, dtype)
    assert_near(fft.irfft2(fft.rfft2(x)), a, dtype)
    assert_near(fft.ihfft(x), written_out(a, 1, 1)[:, :4] / 6, dtype)
    assert_near(fft.hfft(fft.ihfft(x)), a, dtype)


@pytest.mark.each_device
def test_frequencies():
    assert_same(fft.fftfreq(4, d=0.5), np.float32([0, 0.5, -1, -0.5]))
    assert_same(fft.rfftfreq(5, dtype="float64"), [0, 0.2, 0.4])
    assert fft.fftshift(tx.arange(5)).tolist() == [3, 4, 0, 1, 2]
    assert fft.ifftshift(tx.arange(5)).tolist() == [2, 3, 4, 0, 1]


@each_precision
@pytest.mark.parametrize(("lines", "axis"), [(1, 1), (3, 0), (19, 1), (19, 0)])
def test_short_lengths(real, lines, axis):
    for n in [*range(1, 41), 49, 64, 81, 100, 121, 127, 131, 169, 256, 262, 323, 360, 1000, 1024]:
        check_every_form(real, lines, n, axis)


@each_precision
@pytest.mark.parametrize("n", [4096, 7**5, 10007, 2 * 10007, 2 * 3**9, 1 << 18, 65537])
def test_long_lengths(real, n):
    check_every_form(real, 1, n)


@each_precision
@pytest.mark.parametrize(
    ("lines", "n", "axis"), [(160, 1024, 0), (145, 1000, 0), (70, 2048, 1), (20_003, 6, 1)]
)
def test_more_lines_than_the_cache_holds(real, lines, n, axis):
    check_every_form(real, lines, n, axis)


@pytest.fixture
def method(request, monkeypatch):
    """Makes every transform take a matrix with so many rows, or with None the lanes."""

    def choose(n, is_real, *_):
        packed = is_real and n % 2 == 0
        length, rows = n >> packed, request.param
        if rows is None:
            return Method(length, packed, length, 0)
        return Method(length, packed, rows, 64 if length % rows else length // rows)

    monkeypatch.setattr(cpu, "choose_method", choose)
    monkeypatch.setattr(cpu, "_plan", cpu._plan.__wrapped__)


@each_precision
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("method", [None, 3, 21, 20], indirect=True)  # 20 takes Bluestein's
def test_each_method_cuts_and_pads_any_layout(method, layout, real):
    for name, n, given in itertools.product(ONE_AXIS, (357, 378), (1, 101, 400)):
        check(name, input_of(name, real, (2, given)), layout, n=n)
        check(name, input_of(name, real, (given, 9)), layout, n=n, axis=0)


@pytest.mark.each_device(share=0.2)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_several_axes(name, layout):
    array = input_of(name, "float64", (3, 10, 4, 9))
    check(name, array, layout)
    check(name, array, layout, s=(7, 2, 12), axes=(2, 0, 1), norm="ortho")
    check(name, array.reshape(3, 2, 5, 4, 3, 3), layout, s=[4, 6], axes=[4, 2], norm="forward")
    check(name.replace("n", "2"), array, layout, s=(5, 6))


@pytest.mark.parametrize("shape", [(131, 3, 262), (2, 1 << 17), (1 << 17, 2)])
def test_later_axes_are_transformed_in_place(shape):
    array = sample("complex64", shape)
    check("fftn", array)
    check("fftn", array, s=(shape[0] - 1, *shape[1:]), axes=tuple(range(len(shape))))


def test_broadcast_and_overlapping_inputs():
    row = sample("float64", 300)
    for shape in [(20, 300), (2, 300)]:
        for axis in (0, 1):
            exact = np.fft.rfft(np.broadcast_to(row, shape), axis=axis)
            assert_near(fft.rfft(make(row).broadcast_to(shape), axis=axis), exact, "float64")
    windows = np.lib.stride_tricks.sliding_window_view(row, 30)
    assert_near(fft.fft2(tx.asarray(windows)), np.fft.fft2(windows), "float64")


@pytest.mark.parametrize("n", [15, 16, 131, 1024])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_a_line_is_untouched_by_its_neighbours(name, n):
    array = input_of(name, "float32", (5, n))
    before = read(getattr(fft, name)(array, n=n))
    array[1, 2], array[3, 1], array[4] = np.nan, np.inf, 1e30
    after = read(getattr(fft, name)(array, n=n))
    np.testing.assert_array_equal(after[[0, 2]], before[[0, 2]])
    assert np.isnan(after[1]).all()


@pytest.mark.parametrize("n", [8, 9, 131, 262, 1024])
def test_the_ends_of_a_real_signals_spectrum_are_real(n):
    ends = [0] if n % 2 else [0, n // 2]
    spectrum = read(fft.rfft(sample("float64", n))).copy()
    assert not spectrum.imag[ends].any()
    back = read(fft.irfft(spectrum, n=n))
    spectrum.imag[ends] = np.nan
    assert_same(fft.irfft(spectrum, n=n), back)


@pytest.mark.each_device
def test_empty_and_bad_input():
    assert fft.rfft2(tx.zeros((0, 3, 4))).shape == (0, 3, 3)
    assert fft.irfft(tx.zeros((2, 0)), n=3).tolist() == [[0, 0, 0]] * 2
    assert tx.vmap(fft.fft)(tx.zeros((0, 3))).shape == (0, 3)
    x = tx.ones((2, 4))
    fft.fft(x, n=1), fft.fftn(x, axes=(1,))  # whose cached checks must not serve what follows
    for error, call in [
        (ValueError, lambda: fft.fft(x, n=0)),
        (ValueError, lambda: fft.fft(x[:, :0])),
        (ValueError, lambda: fft.fft(x, norm="both")),
        (ValueError, lambda: fft.fft2(x[0])),
        (ValueError, lambda: fft.fft2(x, s=(2,))),
        (ValueError, lambda: fft.fft2(x, axes=(0, 0))),
        (ValueError, lambda: fft.fft(x, n=1 << 62)),
        (TypeError, lambda: fft.fft(x, n=1.0)),
        (TypeError, lambda: fft.fftn(x, axes=(1.0,))),
    ]:
        with pytest.raises(error, match=r"^fft\w?: "):
            call()


@cache
def exact_spectrum(n, is_real):
    """Return a signal that float32 holds, some frequencies, and mpmath's sums at those."""
    rng = np.random.default_rng(n)
    parts = rng.integers(-(2**23), 2**23, (2, n)) * [[1], [not is_real]]
    where = rng.permutation(n // 2 + 1 if is_real else n)[:160]
    with mpmath.workprec(120):  # the sums are then exact in fixed point
        roots = [mpmath.expjpi(mpmath.mpf(-2 * k) / n) * 2**100 for k in range(n)]
        waves = np.array([[int(w.real), int(w.imag)] for w in roots], object).T
        (re, im), sums = parts.astype(object), []
        for k in where:
            cosines, sines = waves[:, np.arange(n) * k % n]
            sums.append(mpmath.mpc(re @ cosines - im @ sines, re @ sines + im @ cosines) / 2**100)
    return parts[0] if is_real else parts[0] + 1j * parts[1], where, sums


@each_precision
@pytest.mark.parametrize("name", ["fft", "rfft"])
@pytest.mark.parametrize("n", [256, 360, 1000, 1009, 47 * 43, 2187, 4096])
def test_the_error_is_about_that_of_pocketfft(n, name, real):
    values, where, sums = exact_spectrum(n, name == "rfft")
    array = values.astype(real if name == "rfft" else np.result_type(real, 1j))

    def error(spectrum):
        with mpmath.workprec(120):
            misses = [complex(z) - exact for z, exact in zip(spectrum[where], sums, strict=True)]
            return float(mpmath.norm(misses) / mpmath.norm(sums))

    bound = 1.4 * error(getattr(scipy.fft, name)(array))
    assert error(read(getattr(fft, name)(array))) < bound
    assert error(read(getattr(fft, name)(np.tile(array[:, None], 16), axis=0))[:, 3]) < bound


@pytest.mark.parametrize("shape", [(1 << 17,), (10007,), (300, 400), (40, 2048)])
def test_any_number_of_threads_gives_the_same_bits(shape, restore_threads):
    x = make(sample("float32", shape))
    tx.set_num_threads(1)
    alone = read(fft.irfftn(fft.rfftn(x)))
    tx.set_num_threads(3)
    assert_same(fft.irfftn(fft.rfftn(x)), alone)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("fft", (1 << 20,)),
        ("rfft", (10**6,)),
        ("irfft", ((1 << 20) + 1,)),
        ("fftn", (1 << 18, 4)),
        ("irfftn", (1024, 513)),
    ],
)
def test_memory_beyond_the_result(name, shape, restore_threads):
    tx.set_num_threads(2)
    x, function = make(input_of(name, "float64", shape)), getattr(fft, name)
    assert peak_bytes(lambda: function(x)) <= function(x).nbytes + 2 * x.nbytes


def test_lengths_with_small_factors_are_never_padded():
    for n in (1 << 22, 10**6, 3**13, 7**7, 43 * 47 * 1024):
        _, _, rows, columns = choose_method(n, False, 1, False, 4)
        assert rows * columns == n
        assert max(rows, columns) < 8 * min(rows, columns)


def test_the_cache_of_tables_is_bounded(monkeypatch):
    monkeypatch.setattr(cpu, "MAX_TABLES", 5)
    monkeypatch.setattr(cpu, "MAX_TABLE_BYTES", 100_000)
    tx.empty_cache()
    assert not cpu.TABLES

    def work(n):
        check("fft", sample("complex128", n))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [*range(100, 140)] * 3))
    work(99)
    assert len(cpu.TABLES) == 5
    work(10007)  # which alone is beyond the limit
    assert len(cpu.TABLES) == 1


@pytest.mark.parametrize("transform", [tx.jit, tx.fuse, tx.vmap, lambda f: tx.jit(tx.vmap(f))])
def test_tables_outlast_scopes_and_transforms(transform, eager_to_fuse):
    array = sample("float64", (3, 131, 12))
    exact = np.fft.irfft2(np.fft.fft2(2 * array) + 1)
    function = transform(lambda x: fft.irfft2(fft.fft2(2 * x) + 1))
    tx.empty_cache()
    with tx.scope():
        assert_near(function(make(array)), exact, "float64")
    check("fft2", array)
    tx.empty_cache()
    tx.zeros(1 << 16).fill_(np.nan)
    for _ in range(2):
        assert_near(function(make(array)), exact, "float64")


@pytest.mark.parametrize(("lines", "n"), [(1 << 18, 1000), (1, 1 << 27), (1, 30_000_001)])
def test_ctrl_c_leaves_the_result_unfinished(lines, n, monkeypatch):
    out = tx.zeros((lines, n), dtype="complex64")  # whose pages cost nothing until written
    allocate = cpu.new_tensor
    before = signal.signal(signal.SIGPROF, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(cpu, "new_tensor", lambda *a: out if a[0] == out.shape else allocate(*a))
            signal.setitimer(signal.ITIMER_PROF, 0.02)
            fft.fft(tx.ones((lines, 1), dtype="complex64"), n=n)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
    assert out[-1, -1] == 0
    check("fft", sample("complex64", (30, 1000)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_uses_old_and_new_tables():
    check("fft", sample("complex64", 1 << 16))
    if not (child := os.fork()):
        status = 1
        try:
            check("fft", sample("complex64", 1 << 16))
            check("fft", sample("complex64", 30011))
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
