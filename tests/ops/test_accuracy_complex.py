"""The complex elementary functions keep their error bounds, branch cuts and special cases."""

import numpy as np
import pytest
from accuracy import COMPLEX, all_pairs, complex_errors, complex_operands, evaluate, make_complex

pytestmark = pytest.mark.each_device

DTYPES = ["complex64", "complex128"]

# Operand and result, from the array API standard. A `?` leaves the sign of a part open.
SPECIAL_CASES = {
    "sqrt": "-0 0: 0 0; nan inf: inf inf; -inf 2: 0 inf; inf 2: inf 0; -inf nan: nan ?inf;"
    "inf nan: inf nan; 2 nan: nan nan; nan 2: nan nan",
    "exp": "-0 0: 1 0; 2 inf: nan nan; inf 0: inf 0; -inf 2: -0 0; inf 2: -inf inf;"
    "-inf inf: ?0 ?0; inf inf: ?inf nan; -inf nan: ?0 ?0; nan 0: nan 0; nan 2: nan nan",
    "expm1": "0 0: 0 0; 2 inf: nan nan; inf 0: inf 0; -inf 2: -1 0; inf 2: -inf inf;"
    "-inf inf: -1 ?0; inf inf: ?inf nan; -inf nan: -1 ?0; nan 0: nan 0; nan 2: nan nan",
    "log": "-0 0: -inf pi; 0 0: -inf 0; 2 inf: inf pi/2; 2 nan: nan nan; -inf 2: inf pi;"
    "inf 2: inf 0; -inf inf: inf 3pi/4; inf inf: inf pi/4; inf nan: inf nan; nan inf: inf nan",
    "log1p": "-1 0: -inf 0; 2 inf: inf pi/2; 2 nan: nan nan; -inf 2: inf pi; inf 2: inf 0;"
    "-inf inf: inf 3pi/4; inf inf: inf pi/4; -inf nan: inf nan; nan inf: inf nan",
    "sinh": "0 0: 0 0; 0 inf: ?0 nan; 0 nan: ?0 nan; 2 inf: nan nan; inf 0: inf 0;"
    "inf 2: -inf inf; inf inf: ?inf nan; inf nan: ?inf nan; nan 0: nan 0; nan 2: nan nan",
    "cosh": "0 0: 1 0; 0 inf: nan ?0; 0 nan: nan ?0; 2 inf: nan nan; inf 0: inf 0;"
    "inf 2: -inf inf; inf inf: ?inf nan; inf nan: inf nan; nan 0: nan ?0; nan 2: nan nan",
    "tanh": "0 0: 0 0; 2 inf: nan nan; 0 inf: 0 nan; 30 nan: nan nan; 0 nan: 0 nan; inf 2: 1 0;"
    "inf inf: 1 ?0; inf nan: 1 ?0; nan 0: nan 0; nan 2: nan nan",
    "acos": "-0 0: pi/2 -0; 0 nan: pi/2 nan; 2 inf: pi/2 -inf; 2 nan: nan nan; -inf 2: pi -inf;"
    "inf 2: 0 -inf; -inf inf: 3pi/4 -inf; inf inf: pi/4 -inf; inf nan: nan ?inf;"
    "nan 2: nan nan; nan inf: nan -inf",
    "acosh": "-0 0: 0 pi/2; 2 inf: inf pi/2; 2 nan: nan nan; 0 nan: nan ?pi/2; -inf 2: inf pi;"
    "inf 2: inf 0; -inf inf: inf 3pi/4; inf inf: inf pi/4; inf nan: inf nan; nan inf: inf nan",
    "asinh": "0 0: 0 0; 2 inf: inf pi/2; 2 nan: nan nan; inf 2: inf 0; inf inf: inf pi/4;"
    "inf nan: inf nan; nan 0: nan 0; nan 2: nan nan; nan inf: ?inf nan",
    "atanh": "0 0: 0 0; 0 nan: 0 nan; 1 0: inf 0; 2 inf: 0 pi/2; 2 nan: nan nan; inf 2: 0 pi/2;"
    "inf inf: 0 pi/2; inf nan: 0 nan; nan 2: nan nan; nan inf: ?0 pi/2",
    "sign": "0 0: 0 0; nan 2: nan nan; 2 nan: nan nan; inf nan: nan nan",
    "abs": "inf nan: inf 0; nan inf: inf 0; 0 2: 2 0; nan 2: nan ?0",
}
ANGLES = {"pi": np.pi, "pi/2": np.pi / 2, "pi/4": np.pi / 4, "3pi/4": 3 * np.pi / 4}


def matches(value, text):
    name = text.lstrip("?")
    expected = value.dtype.type(ANGLES.get(name) or float(name))
    if np.isnan(expected):
        return np.isnan(value)
    signed = text.startswith("?") or np.signbit(value) == np.signbit(expected)
    return signed and np.isclose(abs(value), abs(expected), 2 * np.finfo(value).eps, 0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", COMPLEX)
def test_within_four_epsilon(name, dtype):
    operands = complex_operands(name, dtype, 300)
    errors = complex_errors(name, operands)
    worst = errors.argmax()
    assert errors[worst] <= 4, f"{name}{tuple(z[worst] for z in operands)}"


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", COMPLEX)
def test_result_does_not_depend_on_neighbours(name, dtype):
    operands, part = complex_operands(name, dtype, 100), np.finfo(dtype).dtype
    order = np.random.default_rng(1).permutation(operands[0].size)
    shuffled = evaluate(name, *(z[order] for z in operands)).view(part)
    expected = evaluate(name, *operands)[order].view(part)
    np.testing.assert_array_equal(shuffled, expected)
    assert (np.signbit(shuffled) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", SPECIAL_CASES)
def test_special_cases(name, dtype):
    for case in SPECIAL_CASES[name].split(";"):
        operand, (real, imag) = (side.split() for side in case.split(":"))
        z = np.array([complex(*map(float, operand))], dtype)
        result = evaluate(name, z)[0]
        assert matches(result.real, real) and matches(result.imag, imag), f"{case}, not {result}"
        if name != "abs":
            mirrored = evaluate(name, z.conj())[0].conj()
            np.testing.assert_array_equal(
                [mirrored.real, mirrored.imag], [result.real, result.imag]
            )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "name", ["sqrt", "log", "log1p", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
)
@np.errstate(all="ignore")
def test_the_sign_of_zero_picks_the_side_of_a_branch_cut(name, dtype):
    z = make_complex(*all_pairs(np.array([-3, -0.5, -0.0, 0, 0.5, 3]))).astype(dtype)
    result, expected = evaluate(name, z), COMPLEX[name](z)
    np.testing.assert_allclose(result, expected, rtol=1e-6)
    assert (np.signbit(result.imag) == np.signbit(expected.imag)).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_small_integer_powers_are_exact(dtype):
    z = make_complex(*all_pairs(np.arange(-3.0, 4))).astype(dtype)
    expected = np.ones_like(z)
    for n in range(10):
        np.testing.assert_array_equal(evaluate("pow", z, np.full_like(z, n)), expected)
        expected *= z


@pytest.mark.parametrize("dtype", DTYPES)
def test_division_at_the_ends_of_the_range(dtype):
    info = np.finfo(dtype)
    sizes = np.array([info.smallest_subnormal, info.tiny, 1.7, info.max])
    z = make_complex(sizes, -sizes)
    assert evaluate("divide", z, z).tolist() == [1] * 4
    assert evaluate("divide", z, np.full_like(z, np.inf)).tolist() == [0] * 4
    assert np.isinf(evaluate("divide", z, np.zeros_like(z))).all()
    assert np.isinf(evaluate("divide", np.full_like(z, np.inf), z)).all()
