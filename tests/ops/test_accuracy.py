"""The real elementary functions keep their error bounds and special cases."""

import mpmath
import numpy as np
import pytest
from accuracy import REAL, all_pairs, evaluate, real_errors, real_operands, special_values

pytestmark = [pytest.mark.each_device, pytest.mark.parametrize("dtype", ["float32", "float64"])]


def assert_identical(result, expected):
    np.testing.assert_array_equal(result, expected, strict=True)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(result[numbers]), np.signbit(expected[numbers]))


def assert_within_two_ulp(name, operands):
    errors = real_errors(name, operands)
    worst = errors.argmax()
    assert errors[worst] <= 2, f"{name}{tuple(x[worst] for x in operands)}"


@pytest.mark.parametrize("name", REAL)
def test_within_two_ulp_with_special_values(name, dtype):
    assert_within_two_ulp(name, real_operands(name, dtype, 500 if name == "erf" else 2000))


@pytest.mark.parametrize("name", [*REAL, "remainder", "floor_divide"])
def test_result_does_not_depend_on_neighbours(name, dtype):
    operands = real_operands(name, dtype, 300)
    order = np.random.default_rng(1).permutation(operands[0].size)
    shuffled = evaluate(name, *(x[order] for x in operands))
    assert_identical(shuffled, evaluate(name, *operands)[order])


@pytest.mark.parametrize("exponent", [0, 0.5, 1, 1.5, 1.7, 2, 3, 5, 10, -0.5, -1, -2])
def test_pow_with_one_exponent_matches_mixed_exponents(exponent, dtype):
    (x,) = real_operands("exp", dtype, 300)
    x = np.concatenate([x, abs(x)])
    y = np.full_like(x, exponent)
    assert_within_two_ulp("pow", [x, y])
    mixed = np.stack([y, np.full_like(x, 9.3)], axis=1).ravel()
    assert_identical(evaluate("pow", x.repeat(2), mixed)[::2], evaluate("pow", x, y))


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_closest_to_multiples_of_half_pi(name, dtype):
    # In each binade, a convergent of the continued fraction of 2^e / (pi / 2) gives a mantissa
    # that brings m * 2^e exceptionally close to a multiple of pi / 2.
    info, angles = np.finfo(dtype), []
    with mpmath.workprec(1400):
        for exponent in range(-info.nmant, info.maxexp - info.nmant - 1):
            rest = mpmath.frac(mpmath.ldexp(2 / mpmath.pi, exponent))
            numerator, denominator = int(mpmath.ldexp(rest, 200)), 1 << 200
            previous, mantissa = 0, 1
            while True:
                digit, remainder = divmod(denominator, numerator)
                if digit * mantissa + previous >= 2 ** (info.nmant + 1):
                    break
                previous, mantissa = mantissa, digit * mantissa + previous
                numerator, denominator = remainder, numerator
            angles.append(np.ldexp(float(mantissa), exponent))
        x = np.array(angles, dtype)
        exact = [getattr(mpmath, name)(float(angle)) for angle in x]
        for angle, value, expected in zip(x, evaluate(name, x), exact, strict=True):
            assert abs(float(value) - expected) <= 2 * float(np.spacing(abs(value))), angle


def test_exact_powers_are_exact(dtype):
    limit, cases = 2 ** (np.finfo(dtype).nmant + 1), []
    for root in (1, 2, 4, 8):
        for power in range(1, 34, 1 if root == 1 else 2):
            bases = (base for base in range(1, 300) if base ** max(root, power) < limit)
            cases += [(base**root, power / root, base**power) for base in bases]
    x, y, expected = np.array(cases, dtype).T
    assert_identical(evaluate("pow", x, y), expected)


def test_exact_logarithms_and_roots_are_exact(dtype):
    info = np.finfo(dtype)
    n = np.arange(info.minexp - info.nmant, info.maxexp)
    powers = np.ldexp(1.0, n).astype(dtype)
    assert_identical(evaluate("exp2", n.astype(dtype)), powers)
    assert_identical(evaluate("log2", powers), n.astype(dtype))
    n = range(11 if dtype == "float32" else 23)
    assert evaluate("log10", np.array([float(10**i) for i in n], dtype)).tolist() == list(n)
    k = np.arange(-255, 256, dtype=dtype)
    assert_identical(evaluate("cbrt", k * k * k), k)
    assert_identical(evaluate("hypot", 3 * k, 4 * k), 5 * abs(k))


@pytest.mark.parametrize(
    ("name", "points", "values"),
    [
        ("exp", [-np.inf, 0], [0, 1]),
        ("expm1", [-np.inf], [-1]),
        ("cos", [0, -0.0], [1, 1]),
        ("cosh", [0, -0.0], [1, 1]),
        ("tanh", [-np.inf, 30, np.inf], [-1, 1, 1]),
        ("erf", [-np.inf, 7, np.inf], [-1, 1, 1]),
        ("sigmoid", [-np.inf, 0, 50, np.inf], [0, 0.5, 1, 1]),
        ("acos", [-1, 0, 1], [np.pi, np.pi / 2, 0]),
        ("asin", [-1, 1], [-np.pi / 2, np.pi / 2]),
        ("atan", [-np.inf, np.inf], [-np.pi / 2, np.pi / 2]),
    ],
)
def test_limits_are_reached_exactly(name, points, values, dtype):
    assert_identical(evaluate(name, np.array(points, dtype)), np.array(values, dtype))


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf", "sigmoid"])
def test_bounded_functions_never_exceed_one(name, dtype):
    assert abs(evaluate(name, np.linspace(-45, 45, 200_001, dtype=dtype))).max() <= 1


@np.errstate(all="ignore")
def test_pow_is_exactly_one_where_the_standard_says(dtype):
    x, y = all_pairs(special_values(dtype))
    one = (y == 0) | (x == 1) | ((x == -1) & np.isinf(y))
    assert (evaluate("pow", x, y)[one] == 1).all()


@np.errstate(all="ignore")
def test_remainder_is_exact(dtype):
    a, b = real_operands("remainder", dtype, 1000)
    assert_identical(evaluate("remainder", a, b), np.remainder(a, b))


@np.errstate(all="ignore")
def test_floor_divide_follows_numpy_and_for_infinities_the_standard(dtype):
    a, b = real_operands("floor_divide", dtype, 1000)
    expected = np.where(np.isinf(a) | np.isinf(b), a / b, np.floor_divide(a, b))
    assert_identical(evaluate("floor_divide", a, b), expected)
