"""Times single elements and 0-d arithmetic beside NumPy's scalars."""

import timeit

import numpy as np

import tensorx as tx

ROUNDS, CALLS = 15, 20_000
STATEMENTS = [
    "A[3, 4]",
    "A[3, 4] = 1.5",
    "A[3, 4] = s",
    "A[3, 4] += A[3, 5]",
    "A[3, 4] -= A[3, 5] * A[6, 4]",
    "v[n]",
    "s + t",
    "s * 1.5",
    "2 - s",
    "s ** 2",
    "abs(s)",
    "n + 1",
    "n % 2",
    "s * n",
    "s < t",
    "if s > 0.5: pass",
    "float(s)",
    "for each in v: pass",
    "v * 1.5",
    "v * number",
    "v * s",
]


def names(library, dtype):
    matrix = library.asarray(np.full((8, 8), 1e-3, dtype))
    return {
        "A": matrix,
        "v": library.asarray(np.ones(16, dtype)),
        "s": matrix[0, 0],
        "t": matrix[0, 1],
        "n": library.arange(8)[3],
        "number": np.float64(1.5),
    }


def main():
    print(f"{'nanoseconds':32}" + f"{'tensorx':>9}{'NumPy':>9}{'speed-up':>10}" * 2)
    print(f"{'':32}{'float64':>28}{'float32':>28}")
    for statement in STATEMENTS:
        row = f"{statement:32}"
        for dtype in ("float64", "float32"):
            timers = [timeit.Timer(statement, globals=names(each, dtype)) for each in (tx, np)]
            rounds = [[timer.timeit(CALLS) for timer in timers] for _ in range(ROUNDS)]
            ours, theirs = np.min(rounds, 0) / CALLS * 1e9
            row += f"{ours:9.0f}{theirs:9.0f}{theirs / ours:10.2f}"
        print(row, flush=True)


if __name__ == "__main__":
    main()
