"""Reductions, running reductions and the floating-reduction table."""

import itertools

import numpy as np
import pytest
from cases.reductions import CASES, POWERS, magnitude, p_norm, total
from devices import some
from support import (
    COMPLEXES,
    DTYPES,
    FLOATS,
    LAYOUTS,
    assert_close,
    assert_same,
    floating,
    make,
    read,
    real_part,
    sample,
    widened,
)

import tensorx as tx

pytestmark = [
    pytest.mark.each_device,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),  # NumPy's, of empty means
]
every_case = pytest.mark.parametrize(
    "case", CASES, ids=lambda case: "-".join([case.name, *map(str, case.options.values())])
)
AXES = [None, (-1, 0), *(axes for n in range(4) for axes in itertools.combinations(range(3), n))]


def check(case, x, array, axis, keepdims=False):
    dtype = array.dtype.name
    exact = case.oracle(widened(array), axis=axis, keepdims=keepdims, **case.options)
    result = case.function(x, axis=axis, keepdims=keepdims, **case.options)
    # In double precision the oracle rounds at every step too.
    doubles = case.result(dtype) in ("float64", "complex128")
    assert_close(result, exact, case.result(dtype), 32 if doubles else 2)


@every_case
def test_every_axis_subset_and_layout(case):
    for dtype in some(case.takes, 4):
        array = sample(dtype, (3, 2, 19), case.domain)
        for layout in LAYOUTS:
            for axis in AXES:
                check(case, make(array, layout), array, axis, layout == "reversed")
        row = array[:, :1]
        check(case, tx.broadcast_to(make(row), array.shape), row.repeat(2, 1), (0, 1))
        check(case, make(array[0, 0, 0]), np.asarray(array[0, 0, 0]), None)
    for dtype in set(DTYPES) - set(case.takes):
        with pytest.raises(TypeError, match=f"^{case.name}: .*{dtype}"):
            case.function(make(np.ones(2, dtype)))


@every_case
def test_no_elements(case):
    for dtype in some(case.takes, 4):
        array = np.ones((0, 3), dtype)
        check(case, make(array), array, (1,))
        if case.name.endswith(("max", "min")):
            with pytest.raises(ValueError, match=rf"^{case.name}: .*\(0, 3\)"):
                case.function(make(array), axis=0)
        else:
            check(case, make(array), array, (0,))


@every_case
def test_nan_infinity_and_zero(case):
    for dtype, special in itertools.product(some(FLOATS, 2), [np.nan, np.inf, -np.inf, 0]):
        array = sample(dtype, (3, 37), (0.9, 1.1))
        array[1, [20, 35]] = special
        for axis in [None, (0,), (1,)]:
            check(case, make(array), array, axis)


@every_case
def test_methods_take_the_axis_by_position(case):
    x, options = make(sample("float32", (3, 4))), dict(case.options)
    leading = [options.pop("p")] if "p" in options else []
    expected = read(case.function(x, axis=1, keepdims=True, **case.options))
    assert_same(getattr(x, case.name)(*leading, 1, **options), expected[:, 0])
    if hasattr(x, f"{case.name}_"):
        older, before = x[...], read(x).copy()
        assert getattr(x, f"{case.name}_")(*leading, 1, **options) is x
        assert_same(x, expected)
        assert_same(older, before)


@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.each_device(share=0.5)
def test_running_reductions(name, dtype):
    for shape in [(3, 2, 19), (2, 0, 3)]:
        array = sample(dtype, shape, (0.7, 1.2) if dtype in FLOATS else (1, 2))
        for layout, axis, initial in itertools.product(LAYOUTS, (0, 1, -1), (False, True)):
            exact = getattr(np, name)(widened(array), axis=axis, include_initial=initial)
            result = getattr(make(array, layout), name)(axis, include_initial=initial)
            assert_close(result, exact, total(dtype), 8 if dtype.endswith(("t64", "128")) else 1)


@pytest.mark.parametrize("name", ["sum", "prod", "cumulative_sum", "cumulative_prod"])
def test_elements_are_cast_to_the_requested_dtype_first(name):
    for source, target in some(
        itertools.product(["int16", "float64"], ["int8", "float16", "complex128"]), 2
    ):
        array = np.array([3.75, 2.5, 100.01, 7]).astype(source)
        exact = getattr(np, name)(widened(array.astype(target)))
        assert_close(getattr(tx, name)(make(array), dtype=target), exact, target, 1)


@pytest.mark.parametrize("p", POWERS)
def test_norms_of_huge_and_tiny_values(p):
    for dtype in some(FLOATS + COMPLEXES, 2):
        info = tx.finfo(dtype)
        for scale in (info.max / 4096, info.smallest_normal * 64):
            array = (widened(sample(dtype, (3, 5), (0.5, 2))) * scale).astype(dtype)
            for axis in (None, 0, 1):
                exact = p_norm(widened(array) / scale, p, axis) * (scale if p else 1)
                result = tx.linalg.vector_norm(make(array), axis=axis, ord=p)
                assert_close(result, exact, magnitude(dtype), 8)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.each_device(share=0.12)
def test_dist_and_renorm(dtype):
    a, b = sample(dtype, (3, 19)), sample(dtype, 19, seed=1)
    x, wide = make(a, "transposed"), a.astype(complex if dtype in COMPLEXES else float)
    for p in POWERS:
        assert_close(x.dist(make(b), p), p_norm(wide - widened(b), p), magnitude(dtype), 8)
        assert_close(tx.dist(x, 2, p), p_norm(wide - 2, p), magnitude(dtype), 8)
        norms = p_norm(wide, p, 0, True)
        exact = wide * np.where(norms > 5.3, 5.3 / (norms + 1e-7), 1)
        assert_close(tx.renorm(x, p, 1, 5.3), exact, floating(dtype), 8)
        assert_close(x[...].renorm_(p, -1, 5.3), exact, floating(dtype), 8)


def test_dist_counts_the_dtype_of_a_numpy_scalar():
    assert_same(tx.dist(make(np.float32([1])), np.float64(0.1)), np.float64(0.9))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.each_device(share=0.12)
def test_whole_tensor_forms_give_python_doubles(dtype):
    array = sample(dtype, (5, 37), (1, 9))
    x, wide = make(array), widened(array)
    for result, exact in [
        (x.meanall(), wide.mean()),
        (x.varall(), wide.var(ddof=1)),
        (x.varall(biased=True), wide.var()),
        (x.stdall(), wide.std(ddof=1)),
        *((x.normall(p), p_norm(wide, p)) for p in POWERS),
    ]:
        assert type(result) is type(exact.item())
        assert result == pytest.approx(exact.item(), rel=1e-13)


def test_variance_survives_a_large_mean():
    array = (1e6 + sample("float64", (300, 3))).astype("float32")
    assert_close(tx.var(make(array), axis=0), widened(array).var(0), "float32", 2)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "complex64", "complex128"])
def test_sums_of_rows_of_every_length(dtype):
    for length in (*range(1, 70), 511, 513, 4097, 40_000):
        array = sample(dtype, (19 if length < 4000 else 2, length), (1, 2)) / 4
        array = array.astype(dtype)
        wide = widened(array).astype(np.result_type(widened(array), np.longdouble))
        for axis in (0, 1):
            assert_close(make(array).sum(axis), wide.sum(axis), dtype, 2)
            assert_close(make(array).mean(axis), wide.mean(axis), dtype, 2)
            exact = np.sqrt((np.abs(wide) ** 2).sum(axis))
            assert_close(make(array).norm(2, axis), exact, real_part(dtype), 2)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_floats_are_summed_in_double(dtype):
    array = np.zeros((100, 100), dtype)
    array[0], array[32], array[64] = 2.0**15, 2.0**-24, -(2.0**15)
    assert_same(make(array).sum(0), array[32])
    assert_same(make(array.T.copy()).sum(1), array[32])


@pytest.mark.cpu_only
def test_columns_of_every_float16_are_summed_exactly():
    every = np.arange(1 << 16, dtype="uint16").view("float16")
    finite = np.random.default_rng(0).permutation(every[np.isfinite(every)])
    alone = np.zeros((35, every.size), "float16")
    alone[5] = every
    extremes = np.tile(np.array([65504, -65504, 0, -0.0], "float16"), (4100, 4))
    extremes[7] = 2.0**-24
    opposed = np.ones((40, 16), "float16")
    opposed[3], opposed[20, ::3] = np.inf, -np.inf
    for array in (alone, extremes, opposed, finite.reshape(-1, 31), finite.reshape(62, -1)):
        with np.errstate(all="ignore"):
            exact = array.astype("float64").sum(0)
            assert_same(make(array).sum(0), exact.astype("float16"))
            assert_same(make(array).mean(0), (exact / len(array)).astype("float16"))
