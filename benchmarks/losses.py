"""Times the cases in which NumPy or PyTorch has been faster, at 16k and 1M elements.

    python benchmarks/losses.py [WORD ...]    # only the rows that hold one of the words

PyTorch is left out if it is not installed.
"""

import contextlib
import sys
import timeit

import numpy as np

import tensorx as tx

LIBRARIES = [tx, np]
with contextlib.suppress(ImportError):
    import torch

    LIBRARIES.append(torch)

ROUNDS, ROUND_SECONDS = 5, 0.002
SIZES = (1 << 14, 1 << 20)
FLOATS, COMPLEXES, HALVES = "float32 float64", "complex64 complex128", "float16 bfloat16"
TOPK = "np.take_along_axis({0}, np.argpartition({0}, -{1})[:, -{1}:], 1)"
NORM = "L.linalg.vector_norm(x, axis=-1)"
# The dtypes, the shape of x, and the statement; or those of tensorx, NumPy and PyTorch.
CASES = [
    *((COMPLEXES, shape, "x.sum(-1)") for shape in ((-1,), (-1, 1024), (-1, 64), (-1, 8))),
    *(
        (FLOATS, (-1, length), f"x.topk({k})", TOPK.format("x", k), f"x.topk({k})")
        for length, k in ((16, 4), (64, 1), (128, 8), (256, 1), (256, 5), (500, 10), (500, 100))
    ),
    *(
        (FLOATS, (-1, length), f"{x}.topk({k})", TOPK.format(x, k), f"{x}.topk({k})")
        for x in ("rising", "falling", "constant")
        for length, k in ((256, 16), (256, 32), (4096, 32), (4096, 100))
    ),
    *((f"float64 {COMPLEXES}", shape, "x.cumsum(-1)") for shape in ((-1,), (-1, 1024), (-1, 16))),
    *((HALVES, shape, each) for each in ("x.sum(-1)", NORM) for shape in ((-1,), (-1, 256))),
    (HALVES, (-1, 256), "x.sum(0)"),
    (COMPLEXES, (-1, 3, 3), "x @ x"),
    *((FLOATS, (n,), "L.sort(x)") for n in (8192, 10_000, 16_384, 40_000, 100_000, 262_144)),
    (FLOATS, (-1,), "L.sort(x)"),
    *(
        (FLOATS, shape, statement, statement, None)
        for statement in ("L.nanmax(x, -1)", "L.nanargmax(x, -1)")
        for shape in ((-1,), (-1, 256))
    ),
    *(("float32", (1000,), each) for each in ("x[i]", "x[[3, 1, 4]]", "x[i] = 1.0")),
    *(("float32", (1000,), each) for each in ("x[hundred]", "x[hundred] = 1.0")),
    *(
        ("float32", (length,), each.format(mask))
        for each in ("x[{}]", "x[{}] = 1.0", "L.nonzero({})")
        for mask in ("never", "seldom", "half", "always")
        for length in (100, 1000)
    ),
    *(("float32", (100, 100), each) for each in ("x[i]", "x[:, i]", "x[i, i]")),
    *(
        (FLOATS, shape, f"x.{name}(-1)", f"np.{ufunc}.accumulate(x, -1)", f"x.{name}(-1)")
        for name, ufunc in (("cummax", "maximum"), ("logcumsumexp", "logaddexp"))
        for shape in ((-1,), (-1, 256))
    ),
]
# What else a statement may name, from the values of x.
OPERANDS = {
    "i": lambda _: np.array([3, 1, 4, 15, 9]),
    "hundred": lambda values: np.argsort(values)[:100].copy(),
    "never": lambda values: values > np.inf,
    "seldom": lambda values: values > np.quantile(values, 0.99),
    "half": lambda values: values > 0,
    "always": lambda values: values < np.inf,
    "rising": np.sort,
    "falling": lambda values: -np.sort(values),
    "constant": np.ones_like,
}


def timer(library, statement, values, dtype):
    """Return None if the library lacks the dtype or the function."""
    if statement is None or not hasattr(library, dtype):
        return None
    x = library.asarray(values, dtype=getattr(library, dtype))
    names = {"L": library, "np": np, "x": x}
    for name in OPERANDS.keys() & compile(statement, "statement", "exec").co_names:
        array = OPERANDS[name](values)
        names[name] = library.asarray(array, dtype=x.dtype if array.dtype.kind == "f" else None)
    return timeit.Timer(statement, globals=names)


def best_seconds(timer):
    calls = max(1, int(ROUND_SECONDS / min(timer.repeat(2, 1))))
    return min(timer.repeat(ROUNDS, calls)) / calls


def rows():
    for dtypes, pattern, *statements in CASES:
        for dtype in dtypes.split():
            for size in SIZES if pattern[0] < 0 else SIZES[:1]:
                shape = (size // -np.prod(pattern), *pattern[1:]) if pattern[0] < 0 else pattern
                label = f"{statements[0]} {dtype} {'x'.join(map(str, shape))}"
                yield label, dtype, shape, (statements * 3)[:3]


def main():
    print(f"{'microseconds':56}{'tensorx':>10}{'NumPy':>10}{'PyTorch':>10}{'speed-up':>10}")
    random = np.random.default_rng(0)
    for label, dtype, shape, statements in rows():
        if sys.argv[1:] and not any(word in label for word in sys.argv[1:]):
            continue
        values = random.standard_normal(shape)
        if "complex" in dtype:
            values = values + 1j * random.standard_normal(shape)
        timers = [timer(*each, values, dtype) for each in zip(LIBRARIES, statements, strict=False)]
        times = [each and best_seconds(each) for each in timers]
        cells = "".join(f"{each * 1e6:10.2f}" if each else f"{'-':>10}" for each in times)
        speed_up = min(filter(None, times[1:]), default=np.nan) / times[0]
        print(f"{label:56}{cells:30}{speed_up:10.2f}", flush=True)


if __name__ == "__main__":
    main()
