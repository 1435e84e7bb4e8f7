"""Hard inputs, precise references and error measures for the elementary functions.

References are computed in long double, which has at least 64 bits on the supported platforms.
"""

import functools

import mpmath
import numpy as np

import tensorx as tx

WIDE = np.longdouble


def evaluate(name, *arrays):
    return getattr(tx, name)(*map(tx.asarray, arrays)).to("cpu").numpy()


def make_complex(real, imag):
    """Join two parts; `real + 1j * imag` would spoil infinities and signed zeros."""
    z = np.empty(real.shape, np.result_type(real, np.complex64))
    z.real, z.imag = real, imag
    return z


def _erf(x):
    def one(value):
        if not 1e-30 < abs(value) < 7:
            return value * 2 / np.sqrt(np.arccos(WIDE(-1))) if abs(value) < 7 else np.sign(value)
        exact = mpmath.erf(float(value))
        return WIDE(float(exact)) + float(exact - float(exact))

    with mpmath.workprec(80):
        return np.array([one(value) for value in x], WIDE)


def _complex_log1p(z):
    x, y = z.real, z.imag
    plain = np.log(make_complex(1 + x, y))
    near_zero = np.log1p(x * (2 + x) + y * y) / 2
    return make_complex(np.where(abs(z) < 0.5, near_zero, plain.real), plain.imag)


def _complex_expm1(z):
    x, y = z.real, z.imag
    plain = np.exp(z)
    near_zero = np.expm1(x) * np.cos(y) - 2 * np.sin(y / 2) ** 2
    return make_complex(np.where(abs(x) < 1, near_zero, plain.real - 1), plain.imag)


def _complex_sigmoid(z):
    middle = np.exp(z / 2) / np.cosh(z / 2) / 2
    return np.where(z.real > 100, 1, np.where(z.real < -100, np.exp(z), middle))


_COMMON = {
    name: getattr(np, name)
    for name in (
        *("exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "pow"),
        *("sin", "cos", "tan", "asin", "acos", "atan"),
        *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    )
} | {"sigmoid": lambda x: 1 / (1 + np.exp(-x)), "rsqrt": lambda x: 1 / np.sqrt(x)}

REAL = _COMMON | {"erf": _erf, "cbrt": np.cbrt}
REAL |= {name: getattr(np, name) for name in ("atan2", "hypot", "logaddexp")}

COMPLEX = _COMMON | {"log1p": _complex_log1p, "expm1": _complex_expm1, "sigmoid": _complex_sigmoid}
COMPLEX |= {name: getattr(np, name) for name in ("divide", "reciprocal", "abs", "sign", "sqrt")}

BINARY = {"pow", "atan2", "hypot", "logaddexp", "remainder", "floor_divide", "divide"}


def special_values(dtype):
    info = np.finfo(dtype)
    limits = [info.smallest_subnormal, info.tiny, 1 - info.eps / 2, 1 + info.eps, info.max]
    largest_odd = 2 ** (info.nmant + 1) - 1
    values = np.array([0, 0.5, 1, 1.7, 2, 3, 4, 17, largest_odd, *limits, np.inf, np.nan], dtype)
    return np.concatenate([values, -values])


def all_pairs(values):
    return np.repeat(values, values.size), np.tile(values, values.size)


def hard_values(dtype, count, generator):
    """Return `count` values from each of nine regions, one region after another."""
    info = np.finfo(dtype)
    uniform = functools.partial(generator.uniform, size=count)

    def signs():
        return generator.choice([-1, 1], count)

    regions = [
        np.frombuffer(generator.bytes(count * info.bits // 8), dtype),
        uniform(-1, 1),
        uniform(-2, 2),
        uniform(-7, 7),
        uniform(-1.2, 1.2) * info.maxexp,
        signs() * 2 ** uniform(-60, 60),
        signs() * (1 + signs() * 2 ** uniform(-54, 0)),
        np.rint(2 ** uniform(0, 45)) * np.arccos(WIDE(0)),
        signs() * 2 ** uniform(-info.nmant, 2) * info.tiny,
    ]
    return np.concatenate([region.astype(dtype) for region in regions])


@np.errstate(all="ignore")
def real_operands(name, dtype, count, seed=0):
    generator = np.random.default_rng(seed)
    special, a = special_values(dtype), hard_values(dtype, count, generator)
    if name not in BINARY:
        return [np.concatenate([special, a])]
    b = hard_values(dtype, count, generator)
    pairs = [all_pairs(special), (a, b), (a, generator.permutation(b))]
    if name == "pow":
        result_exponents = generator.uniform(-1.2, 1, a.size) * np.finfo(dtype).maxexp
        pairs += [
            (abs(a), result_exponents / np.log2(abs(a))),
            (abs(a), generator.uniform(-8, 8, a.size)),
            (abs(a), generator.integers(-32, 32, a.size) / 4),
            (a, generator.integers(-20, 20, a.size)),
        ]
    if name == "logaddexp":  # results near zero
        pairs.append((-abs(a), np.log(-np.expm1(-abs(a)))))
    if name in ("remainder", "floor_divide"):
        pairs.append((b * np.rint(a), b))
    return [np.concatenate([pair[side].astype(dtype) for pair in pairs]) for side in (0, 1)]


@np.errstate(all="ignore")
def complex_operands(name, dtype, count, seed=0):
    generator, part = np.random.default_rng(seed), np.finfo(dtype).dtype
    angles = generator.uniform(-4, 4, count)
    circle = np.exp(1j * angles).astype(dtype)
    z = np.concatenate([make_complex(*real_operands("hypot", part, count, seed)), circle])
    if name == "exp2":  # The reference loses accuracy as the angle grows.
        z = z[~(abs(z.imag) > 100)]
    if name == "pow":
        exponents = make_complex(*generator.uniform(-3, 3, (2, z.size))).astype(dtype)
        exponents[::2] = generator.integers(-9, 9, exponents[::2].size)
        return [z, exponents]
    return [z, generator.permutation(z)] if name in BINARY else [z]


@np.errstate(all="ignore")
def real_errors(name, operands):
    """Return errors in units in the last place; infinite for a wrong zero, infinity or NaN."""
    result, wide = evaluate(name, *operands), [x.astype(WIDE) for x in operands]
    exact, info = REAL[name](*wide), np.finfo(result.dtype)
    size = abs(exact)
    if name == "logaddexp":  # Cancellation near zero leaves the error of a float64 calculation.
        size = np.maximum(size, abs(np.maximum(*wide)) * (1 if info.bits == 64 else 2**-26))
    unit = np.ldexp(WIDE(info.eps), np.frexp(np.maximum(size, info.tiny))[1] - 1)
    errors = np.nan_to_num(abs(result - exact) / unit, nan=np.inf, posinf=np.inf)
    errors[np.isinf(result) & (result == exact.astype(result.dtype))] = 0
    errors[np.isnan(result) & np.isnan(exact)] = 0
    errors[(size == 0) & ((result != 0) | (np.signbit(result) != np.signbit(exact)))] = np.inf
    return errors


@np.errstate(all="ignore")
def complex_errors(name, operands):
    """Return |result - exact| / (epsilon |exact|) where operands and exact result are finite.

    For `pow` it is also divided by the condition number, 1 + |b| + |b log a|.
    """
    result, wide = evaluate(name, *operands), [z.astype(np.clongdouble) for z in operands]
    exact, info = COMPLEX[name](*wide), np.finfo(result.dtype)
    errors = abs(result - exact) / np.maximum(abs(exact), info.tiny) / info.eps
    if name == "pow":
        errors /= np.fmax(1, 1 + abs(wide[1]) + abs(wide[1] * np.log(wide[0])))
    finite = np.isfinite([*operands, exact.astype(result.dtype)]).all(axis=0)
    return np.where(finite, np.nan_to_num(errors, nan=np.inf, posinf=np.inf), 0)
