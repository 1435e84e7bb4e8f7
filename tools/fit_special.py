"""Fits the polynomials of the special functions with mpmath, and writes their headers.

Run `python tools/fit_special.py` after a change to a fit. Each gets the least degree whose error is
a small share of a unit in the last place.
"""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np

FOLDER = Path(__file__).parent.parent / "tensorx/_backends/scalar/math/fits"
TOLERANCES = {"float": 2.0**-26, "double": 2.0**-55}
NODES = 36
Function = Callable[[Any], Any]

mp.mp.dps = 100
NUDGE = mp.mpf(10) ** -25  # steps off a removable singularity


class Samples:
    """A function's value at a centre, and its relative changes at Chebyshev nodes around that."""

    def __init__(self, f: Function, centre: float, low: float, high: float) -> None:
        angles = (np.arange(NODES) + 0.5) * np.pi / NODES
        points = (low + high) / 2 + (high - low) / 2 * np.cos(angles)
        self.value, self.reach = f(centre + NUDGE), max(centre - low, high - centre)
        values = [f(mp.mpf(x)) for x in points]
        self.steps = (points.astype(np.longdouble) - centre) / self.reach
        self.weights = np.array([1 / float(y) for y in values])
        self.changes = np.array([np.longdouble(mp.nstr(y - self.value, 25)) for y in values])

    def fit(self, degree: int) -> tuple[list[float], float]:
        """Return the coefficients from the linear one up, and the worst relative error."""
        basis = self.steps[:, None] ** np.arange(1, degree + 1) * self.weights[:, None]
        found = np.zeros(degree, np.longdouble)
        for _ in range(3):  # least squares in double, refined in long double
            errors = self.changes * self.weights - basis @ found
            found += np.linalg.lstsq(basis.astype(float), errors.astype(float))[0]
        scales = np.longdouble(self.reach) ** np.arange(1, degree + 1)
        return [float(c) for c in found / scales], float(abs(errors).max())


def _fitted(pieces: list[Samples], tolerance: float) -> list[list[float]]:
    for degree in range(1, 20):
        fits = [piece.fit(degree) for piece in pieces]
        if max(error for _, error in fits) < tolerance:
            return [coefficients for coefficients, _ in fits]
    raise ArithmeticError("no degree is enough")


def _rounded(x: Any, kind: str) -> Any:
    return np.float32(float(x)) if kind == "float" else float(x)


def _listed(before: str, numbers: Iterable[Any], kind: str, after: str) -> str:
    text = before + ", ".join(str(_rounded(x, kind)) for x in numbers) + after
    indent = " " * (len(before) - len(before.lstrip()) + (1 if before[-1] == "{" else 4))
    return textwrap.fill(text, 100, subsequent_indent=indent, break_on_hyphens=False) + "\n"


def table(name: str, what: str, f: Function, start: float, offset: int, least: float) -> str:
    """Return the tables for `piecewise`, where x + offset spans four octaves from `start`."""
    centres = [start * 2**octave * (1 + i / 4) for octave in range(-1, 5) for i in range(4)]
    columns = {}
    for before, centre, after in zip(centres[3:19], centres[4:20], centres[5:21], strict=True):
        low, high = max((before + centre) / 2 - offset, least), (centre + after) / 2 - offset
        index = int(np.float32(centre).view(np.uint32)) >> 21 & 15
        columns[index] = Samples(f, centre - offset, low, high)
    pieces, text = [columns[i] for i in range(16)], f"// {what}\n"
    for kind, tolerance in TOLERANCES.items():
        highs = [float(_rounded(piece.value, kind)) for piece in pieces]
        lows = [mp.chop(p.value - high, 1e-24) for p, high in zip(pieces, highs, strict=True)]
        rows = [highs, lows, *zip(*_fitted(pieces, tolerance), strict=True)]
        text += f"TX_TABLE {kind} k{name}{kind.title()}s[{len(rows)}][16] = {{\n"
        text += "".join(_listed("    {", row, kind, "},") for row in rows) + "};\n"
    return text


def series(name: str, what: str, f: Function, high: float, slack: float = 1) -> str:
    """Return a polynomial for f from 0 to `high`, which may have `slack` times the usual error."""
    samples, calls = Samples(f, 0, 0, high), []
    for kind, tolerance in TOLERANCES.items():
        coefficients = [samples.value, *_fitted([samples], tolerance * slack)[0]]
        calls.append(_listed("    return horner(z, ", coefficients, kind, ");"))
    head = f"// {what}\ntemplate <class V> TX_FN V {name}(V z) {{\n"
    return f"{head}  if constexpr (Float32<V>) {{\n{calls[0]}  }} else {{\n{calls[1]}  }}\n}}\n"


def erfcx(x: Any) -> Any:
    return mp.erfc(x) * mp.exp(x * x)


def erfcx_slope(x: Any) -> Any:
    return 2 * x * erfcx(x) - 2 / mp.sqrt(mp.pi)


def erfinv_ratio(w: Any) -> Any:
    with mp.workdps(45):
        x = mp.sqrt(-mp.expm1(-w))
        if w < 4:
            return mp.erfinv(x) / x
        log_tail, y = -w - mp.log1p(x), mp.sqrt(w)
        for _ in range(7):  # Newton's method on log(erfc(y))
            tail = mp.erfc(y)
            y += (mp.log(tail) - log_tail) * tail * mp.exp(y * y) * mp.sqrt(mp.pi) / 2
        return y / x


def scaled_bessel(order: int, x: Any) -> Any:
    return mp.besseli(order, x) * mp.exp(-x)


def gamma_fits() -> list[str]:
    root, far = mp.findroot(mp.digamma, 1.46), 7.5**-2

    def over_zeros(x: Any) -> Any:
        return mp.loggamma(x) / ((x - 1) * (x - 2))

    def stirling(x: Any) -> Any:
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    return [
        table("Gammaln", "gammaln(x) / ((x - 1) (x - 2)).", over_zeros, 0.5, 0, 0.5),
        table(
            "Digamma",
            "digamma(x) / (x - its zero).",
            lambda x: mp.psi(0, x) / (x - root),
            0.5,
            0,
            0.5,
        ),
        table("Trigamma", "x trigamma(x).", lambda x: x * mp.psi(1, x), 0.5, 0, 0.5),
        series(
            "stirling_series",
            "x (gammaln(x) - (x - 1/2) log(x) + x - log(2 pi) / 2), for z = 1 / x^2 and x >= 7.5.",
            lambda z: stirling(z**-0.5),
            far,
            100,
        ),
        series(
            "digamma_series",
            "x^2 (log(x) - 1 / (2 x) - digamma(x)), for the same z.",
            lambda z: (-mp.log(z) / 2 - z**0.5 / 2 - mp.psi(0, z**-0.5)) / z,
            far,
            100,
        ),
        series(
            "trigamma_series",
            "x^3 (trigamma(x) - 1 / x - 1 / (2 x^2)), for the same z.",
            lambda z: (mp.psi(1, z**-0.5) - z**0.5 - z / 2) / z**1.5,
            far,
            100,
        ),
        series(
            "sinc_series",
            "(sin(pi r) / (pi r) - 1) / z, for z = r^2 and |r| <= 1/2.",
            lambda z: (mp.sincpi(z**0.5) - 1) / z,
            0.25,
        ),
    ]


def erfc_fits() -> list[str]:
    far = 1 / (np.pi * 27.9**2)
    return [
        table("Erfcx", "erfcx(x).", erfcx, 2, 2, 0),
        table("ErfcxSlope", "The derivative of erfcx(x).", erfcx_slope, 2, 2, 0),
        series(
            "erfcx_series",
            "(erfcx(x) / q - 1) / z, for q = 1 / (x sqrt(pi)), z = q^2 and x >= 28.",
            lambda z: (erfcx((mp.pi * z) ** -0.5) / z**0.5 - 1) / z,
            far,
            500,
        ),
        series(
            "erfcx_slope_series",
            "The derivative of erfcx(x), over the same z.",
            lambda z: erfcx_slope((mp.pi * z) ** -0.5) / z,
            far,
        ),
    ]


def erfinv_fits() -> list[str]:
    return [
        table("Erfinv", "erfinv(x) / x, as a function of -log(1 - x^2).", erfinv_ratio, 4, 4, 0),
        table("FarErfinv", "The same for the next four octaves.", erfinv_ratio, 64, 4, 0),
    ]


def bessel_fits() -> list[str]:
    def far(order: int) -> str:
        what = f"sqrt(x) exp(-x) i{order}(x), for z = 1 / x and x >= 28."
        return series(
            f"i{order}_series", what, lambda z: scaled_bessel(order, 1 / z) / z**0.5, 0.036
        )

    return [
        table("I0", "exp(-x) i0(x).", lambda x: scaled_bessel(0, x), 2, 2, 0),
        table("I1", "exp(-x) i1(x) / x.", lambda x: scaled_bessel(1, x) / x, 2, 2, 0),
        far(0),
        far(1),
    ]


def gamma_slope_expansion() -> list[str]:
    """Solve s'(m) / a - (exp(m) - 1) s = digamma(a) - log(a) - m in powers of 1 / a and m."""
    bernoulli = [Fraction(*mp.bernfrac(n)) for n in range(20)]
    first = [b / int(mp.factorial(n)) for n, b in enumerate(bernoulli)]  # m / (exp(m) - 1)
    rows: list[list[Any]] = [first]
    for _ in range(6):  # the constant terms cancel those of digamma(a) - log(a)
        over_m = [n * c for n, c in enumerate(rows[-1])][2:]
        rows.append(
            [sum(over_m[i] * first[n - i] for i in range(n + 1)) for n in range(len(over_m))]
        )
    text = (
        "// The derivative of log(x) by log(a) for a gamma variable x of a fixed quantile, with\n"
        "// m = log(x / a) and r = 1 / a, for a >= 32.\n"
        "template <class V> TX_FN V gamma_slope_expansion(V m, V r) {\n  V sum{};\n"
    )
    for row in reversed(rows):
        text += _listed("  sum = mul_add(sum, r, horner(m, ", row[:-3], "double", "));")
    return [text + "  return sum;\n}\n"]


def main() -> None:
    head = (
        '// Written by tools/fit_special.py.\n#pragma once\n\n#include "../common.h"\n\nTX_BEGIN\n'
    )
    for name, fits in {
        "gamma": gamma_fits,
        "gamma_slope": gamma_slope_expansion,
        "erfc": erfc_fits,
        "erfinv": erfinv_fits,
        "bessel": bessel_fits,
    }.items():
        (FOLDER / f"{name}.h").write_text("\n".join([head, *fits(), "TX_END\n"]))


if __name__ == "__main__":
    main()
