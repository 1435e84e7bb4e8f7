"""Hard inputs, references from mpmath and error measures for the special functions."""

import accuracy
import mpmath as mp
import numpy as np
import scipy.special

import tensorx as tx


def erfc(x):
    """mpmath's own cannot take the largest floats."""
    return mp.erfc(x) if abs(x) < 1e9 else mp.mpf(2) if x < 0 else erfcx(x) * mp.exp(-x * x)


def erfcx(x):
    if x < 1e9:
        return mp.erfc(x) * mp.exp(x * x) if x > -100 else mp.inf
    return mp.hyper([0.5, 1], [], -1 / x**2) / x / mp.sqrt(mp.pi)


def ndtr(x):
    return erfc(-x / mp.sqrt(2)) / 2


def log_ndtr(x):
    return mp.log(ndtr(x)) if x < 0 else mp.log1p(-ndtr(-x))


def bessel(order, x):
    """The power series, which is quicker than mpmath's own."""
    if abs(x) > 800:
        return mp.inf * mp.sign(x) ** order
    return (x / 2) ** order * mp.hyp0f1(order + 1, x * x / 4, force_series=True) / mp.fac(order)


def _refined(start, f, slope, wanted):
    """Newton's method, from SciPy's answer."""
    y = mp.mpf(start)
    for _ in range(mp.mp.prec.bit_length() - 5):
        y -= (f(y) - wanted) / slope(y)
    return y


def erfinv(x):
    def slope(y):
        return 2 * mp.exp(-y * y) / mp.sqrt(mp.pi)

    return _refined(scipy.special.erfinv(float(x)), mp.erf, slope, x)


def ndtri(p):
    return _refined(scipy.special.ndtri(float(p)), ndtr, mp.npdf, p)


REFERENCES = {
    "gammaln": lambda x: mp.loggamma(x).real,
    "digamma": mp.digamma,
    "erfc": erfc,
    "erfcx": erfcx,
    "erfinv": erfinv,
    "ndtr": ndtr,
    "log_ndtr": log_ndtr,
    "ndtri": ndtri,
    "logit": lambda p: mp.log(p / (1 - p)),
    "i0": lambda x: bessel(0, x),
    "i1": lambda x: bessel(1, x),
}
REFLECTED = ("gammaln", "digamma")
NORMAL_REACH = {"float32": 14.5, "float64": 39}


@np.errstate(all="ignore")
def operands(name, dtype, count, seed=0):
    """Return `count` values from each of a dozen regions, where the function is finite."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    signs = rng.choice([-1, 1], count)
    small = 2 ** rng.uniform(-info.nmant - 1, 0, count)
    # The ends of the polynomials' pieces, and their neighbours.
    ends = rng.choice([4.5, 5.5, 6.5, 7.5], count) * 2.0 ** rng.integers(-3, 3, count)
    ends = (ends - rng.choice([0, 2], count)) * (1 + info.eps * rng.integers(-2, 3, count))
    if name in ("ndtri", "logit", "erfinv"):
        tiny = 2 ** rng.uniform(info.minexp - info.nmant, 0, 3 * count)
        x = np.concatenate([rng.random(6 * count), tiny, small, 1 - small, 0.5 + signs * small / 2])
        x = x.astype(dtype)
        x = x[(x > 0) & (x < 1)]
        return x * rng.choice([-1, 1], x.size).astype(dtype) if name == "erfinv" else x
    reach = np.log(info.max) + 6 if name in ("i0", "i1") else NORMAL_REACH[info.dtype.name]
    zeros = rng.choice([1, 1.4616321449683622, 2, -1, -5], count) + signs * small
    regions = [accuracy.hard_values(dtype, count, rng), ends * signs, zeros]
    x = np.concatenate([*regions, rng.uniform(-reach, reach, 2 * count)]).astype(dtype)
    x = x[np.isfinite(x) & (x != 0)]
    return x[(x > 0) | (x != np.rint(x))] if name in REFLECTED else x


def wide(number):
    """An mpmath number in long double."""
    if abs(number) > mp.mpf("1e400"):
        return accuracy.WIDE(mp.sign(number)) * np.inf
    return accuracy.WIDE(0 if abs(number) < mp.mpf("1e-400") else mp.nstr(number, 22))


def exact_values(name, x):
    """SciPy's doubles are exact enough for float32, and much faster."""
    if x.dtype == np.float32:
        return getattr(scipy.special, name)(x.astype(float))
    with mp.workprec(120):
        return np.array([wide(REFERENCES[name](mp.mpf(each))) for each in x])


@np.errstate(all="ignore")
def errors(name, x):
    """Return errors in units in the last place, as docs/accuracy.md counts them."""
    result = getattr(tx.special, name)(tx.asarray(x)).to("cpu").numpy()
    exact, info = exact_values(name, x), np.finfo(x.dtype)
    size = abs(exact)
    if name in REFLECTED:  # the reflection formula cancels near their zeros
        mirrored = np.maximum(getattr(scipy.special, name)(1 - x.astype(float)), 1)
        size = np.where(x < 0, np.maximum(size, mirrored), size)
    unit = np.ldexp(accuracy.WIDE(info.eps), np.frexp(np.maximum(size, info.tiny))[1] - 1)
    found = np.nan_to_num(abs(result - exact) / unit, nan=np.inf, posinf=np.inf)
    return np.where(np.isinf(result) & (result == exact.astype(x.dtype)), 0, found)
