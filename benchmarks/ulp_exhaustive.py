"""Print the worst error of each unary function over all 2**32 float32 inputs.

The reference is NumPy or SciPy in float64. The exit status is 1 if a function passes its bound.
Set TENSORX_ISA to measure another instruction set.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import special

import tensorx as tx

BLOCK = 1 << 15  # inputs with one sign and exponent, whose temporaries fit the cache
EXPONENT_BITS = 0x7FF << 52
FLOAT32 = np.finfo(np.float32)

EXACT = "abs negative sign ceil floor trunc round"
ROUNDED = "sqrt reciprocal square"
ELEMENTARY = """exp exp2 expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh cbrt rsqrt sigmoid erf"""
BOUNDS = {
    name: bound
    for names, bound in [(ELEMENTARY, 2), (ROUNDED, 0.5), (EXACT, 0)]
    for name in names.split()
}
REFERENCES = {"rsqrt": lambda x: 1 / np.sqrt(x), "sigmoid": special.expit, "erf": special.erf}


def reference(name: str, x: np.ndarray) -> np.ndarray:
    function = REFERENCES.get(name) or getattr(np, name)
    ends = function(x[[0, -1]].astype(np.float64))
    # Where both ends agree, the function is flat or undefined, and the libraries are slowest.
    is_flat = ends[0] == ends[1] or np.isnan(ends).all()
    return np.full(x.size, ends[0]) if is_flat else function(x.astype(np.float64))


def errors_of(result: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Return units in the last place; infinity for a wrong infinity, NaN or sign of zero."""
    unit = (exact.view(np.uint64) & EXPONENT_BITS).view(np.float64)
    np.maximum(unit, FLOAT32.tiny, out=unit)
    errors = np.abs(result - exact)
    errors /= unit
    errors *= 2**FLOAT32.nmant
    if not np.isfinite(errors.max()):
        rounded = exact.astype(np.float32)
        is_right = (np.isinf(result) & (result == rounded)) | (np.isnan(result) & np.isnan(exact))
        errors[np.isnan(errors)] = np.inf
        errors[is_right] = 0
    if not result.all():
        errors[(result == 0) & (np.signbit(result) != np.signbit(exact))] = np.inf
    return errors


@np.errstate(all="ignore")
def worst_error(name: str, step: int) -> tuple[float, float]:
    """Return the largest error, and an input that has it."""
    worst, offsets = (0.0, 0.0), np.arange(BLOCK, dtype=np.uint32)
    for start in range(0, 1 << 32, BLOCK * step):
        x = (offsets + start).view(np.float32)
        result = getattr(tx, name)(tx.asarray(x)).numpy()
        if name == "sign":  # the standard leaves the sign of its zero open
            result = result + 0
        errors = errors_of(result, reference(name, x))
        if errors[at := errors.argmax()] > worst[0]:
            worst = float(errors[at]), float(x[at])
    return worst


def main() -> int:
    """Print the table in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=list(BOUNDS), help="default: all")
    parser.add_argument("--step", type=int, default=1, help="take one block of inputs in so many")
    options = parser.parse_args()
    if unknown := [name for name in options.functions if name not in BOUNDS]:
        parser.error(f"unknown function {unknown[0]!r}; choose from {', '.join(BOUNDS)}")
    if options.step < 1:
        parser.error("--step must be positive")

    print("| Function | Worst ULP | At |\n|---|---|---|")
    failed = False
    with ProcessPoolExecutor(tx.get_num_threads(), None, tx.set_num_threads, (1,)) as pool:
        found = pool.map(partial(worst_error, step=options.step), options.functions)
        for name, (error, x) in zip(options.functions, found, strict=True):
            print(f"| `{name}` | {error:.3f} | {np.float32(x) if error else ''!s} |", flush=True)
            failed |= error > BOUNDS[name]
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
