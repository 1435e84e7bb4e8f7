"""Times the most used calls of NumPy programs with `tensorx.numpy`, beside NumPy."""

import argparse
import math
import statistics
import timeit

import best_blas  # noqa: F401
import numpy

import tensorx.numpy

# These read the arrays that `names` makes.
ON_ARRAYS = """
x + y; x * 2.0; x / y; -x; x ** 2; x ** y; k // 3; k % 3; k / 2; x * k; x > 0.5; p & q; ~p; abs(x)
z.__iadd__(y); f * x; m + row; m * m.T; c * c; np.add(x, y, out=z); np.add(k, k, dtype=float)
np.sqrt(x); np.exp(x); np.log(x); np.sin(x); np.tanh(x); np.abs(c); np.floor(x); np.sign(x)
np.arctan2(x, y); np.maximum(x, 0); np.isnan(x); np.logical_and(p, q); np.clip(x, 0.2, 0.8)
np.round(x, 2); np.where(p, x, y); np.where(p, x, 0); np.where(p); np.nan_to_num(x)
np.isclose(x, y); np.allclose(x, y); np.array_equal(x, y); numpy.sqrt(x)
x.sum(); np.sum(x); m.sum(axis=0); m.sum(axis=1); x.mean(); np.mean(m, axis=0); x.std(); np.var(x)
x.max(); np.min(m, axis=1); x.argmax(); p.argmax(); p.any(); np.all(p); (x < 2).all(); p.sum()
np.prod(x); np.cumsum(x); np.count_nonzero(p); np.nanmean(x); np.median(x); np.percentile(x, 90)
np.average(x, weights=y); np.diff(x); np.gradient(x); np.histogram(x); np.bincount(k)
np.corrcoef(x, y); np.interp(x, s, y); np.interp(0.5, s, y); np.polyval([1, 2, 3], x)
np.convolve(x, y[:5]); np.correlate(x, y); np.sort(x); np.argsort(x); np.sort(c); np.unique(k)
np.searchsorted(s, x); np.searchsorted(s, 0.5); np.isin(k, k[:5]); np.nonzero(p)
x @ y; np.dot(x, y); np.vdot(x, y); m @ row; m @ m; np.outer(row, row); np.trace(m)
np.einsum('ij,j->i', m, row); np.einsum('i,i', x, y); np.linalg.norm(x); np.linalg.norm(m, axis=1)
np.linalg.solve(m, row); np.fft.fft(c); np.fft.rfft(x)
x[1:]; x[::2]; x[::-1]; x[:, None]; m[..., 0]; m[:, 1]; m[1]; x[p]; x[k]; np.take(x, k)
z[:] = 0; z[1:] = x[:-1]; z[::2] = 1; z[p] = 0; z[k] = x; z.fill(1); np.copyto(z, x)
np.add.at(z, k, 1); x.copy(); x.astype(np.float32); x.tolist(); m.T; x.reshape(-1, 1); m.ravel()
m.flatten(); np.concatenate([x, y]); np.stack([x, y]); np.vstack([m, m]); np.append(x, 1.0)
np.column_stack([x, y]); np.repeat(x, 2); np.tile(x, 2); np.roll(x, 1); np.flip(x); np.pad(x, 1)
np.diag(m); np.triu(m); np.expand_dims(x, 0); np.meshgrid(row, row); np.split(x, 2)
np.zeros(n); np.ones(n); np.empty(n); np.full(n, 2.0); np.zeros_like(x); np.arange(n)
np.linspace(0, 1, n); np.eye(side); np.array(x); np.asarray(x); np.array(numbers)
np.random.rand(n); rng.normal(size=n); rng.integers(0, 9, n)
"""
# These take the same time at every size, so they run at the first alone.
ON_SCALARS = """
np.pi; np.sqrt(2.0); np.exp(f); np.abs(x[3]); np.maximum(1.0, 2.0); np.clip(0.5, 0, 1)
np.round(2.567, 2); np.isnan(f); np.isclose(1.0, 1.1); np.mean([1, 2, 3]); np.sum([1.0, 2.0])
np.max([1, 2, 3]); np.sqrt([1.0, 2.0]); np.dot([1, 2], [3, 4]); np.array([f, f]); np.float64(2)
float(x[3]); x[3] * x[4] + 1; m[1, 2]; z[3] = 1.5; len(x); x.shape; x.dtype; np.random.rand()
rng.random(); rng.integers(9); np.random.choice(k)
"""


def statements(table):
    return [each for line in table.strip().splitlines() for each in line.split("; ")]


def names(np, n):
    rng, side = numpy.random.default_rng(0), math.isqrt(n)
    x, y, z = rng.random((3, n))
    arrays = {"x": x, "y": y, "z": z, "s": numpy.sort(x), "c": x + 1j * y, "row": x[:side]}
    arrays |= {"p": x < 0.5, "q": y < 0.5, "k": rng.integers(0, n, n)}
    arrays["m"] = rng.random((side, side))
    others = {"np": np, "numpy": numpy, "n": n, "side": side, "numbers": x.tolist()}
    others |= {"f": np.float64(1.5), "rng": np.random.default_rng(0)}
    return {name: np.array(values) for name, values in arrays.items()} | others


def best_times(statement, namespaces, seconds):
    """Return the time of a call in each namespace, from rounds that take turns."""
    timers = [timeit.Timer(statement, globals=each) for each in namespaces]
    slowest = max(min(timer.repeat(2, 1)) for timer in timers)
    calls = max(1, int(seconds / 10 / slowest))
    rounds = 5 if slowest < seconds else 1
    return numpy.min([[t.timeit(calls) for t in timers] for _ in range(rounds)], 0) / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows that contain one of these")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 1000, 1_000_000])
    parser.add_argument("--seconds", type=float, default=0.02, help="the time spent on a cell")
    options = parser.parse_args()
    spaces = {n: [names(np, n) for np in (tensorx.numpy, numpy)] for n in options.sizes}
    rows = [(each, {n: n for n in spaces}) for each in statements(ON_ARRAYS)]
    rows += [(each, {"scalars": options.sizes[0]}) for each in statements(ON_SCALARS)]
    ratios = {}
    print(f"{'NumPy in µs, and speed-up':32}" + "".join(f"{n:18,}" for n in spaces))
    for statement, columns in rows:
        if options.words and not any(word in statement for word in options.words):
            continue
        line = f"{statement:32}"
        for column, n in columns.items():
            ours, theirs = best_times(statement, spaces[n], options.seconds)
            ratios.setdefault(column, {})[statement] = theirs / ours
            line += f"{theirs * 1e6:11.2f}{theirs / ours:7.2f}"
        print(line, flush=True)
    for column, found in ratios.items():
        print(f"\n{column}: geometric mean {statistics.geometric_mean(found.values()):.2f}, worst:")
        for statement in sorted(found, key=found.get)[:8]:
            print(f"{found[statement]:7.2f}  {statement}")


if __name__ == "__main__":
    main()
