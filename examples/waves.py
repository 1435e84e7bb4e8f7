"""A drum in plain NumPy: run it with `numpy` and `tensorx.numpy`, then find its wave speed."""

import argparse
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy

import tensorx as tx
import tensorx.numpy

SPEED, FIRST_GUESS = 0.62, 0.5  # in cells for each step
RATE = 0.4  # of gradient descent


def drum(np: ModuleType, speed: Any, size: int, steps: int) -> Any:
    """Return the height of a struck membrane after some steps of the wave equation."""
    x = np.linspace(-1, 1, size)
    u = np.exp(-30 * ((x[:, None] - 0.3) ** 2 + x**2))
    before = u.copy()
    for _ in range(steps):
        inner = u[1:-1, 1:-1]
        bend = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * inner
        before[1:-1, 1:-1] = 2 * inner - before[1:-1, 1:-1] + speed**2 * bend
        u, before = before, u
    return u


def timed(run: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Return the result, and the best time of three calls."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        result = run(*arguments)
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def compare(size: int, steps: int) -> None:
    expected, baseline = timed(drum, numpy, SPEED, size, steps)
    print(f"numpy          {baseline * 1e3:8.1f} ms")
    for name, run in (("tensorx.numpy", drum), ("with tx.fuse", tx.fuse(drum))):
        result, seconds = timed(run, tensorx.numpy, SPEED, size, steps)
        difference = abs(result - expected).max()
        print(
            f"{name:14} {seconds * 1e3:8.1f} ms  {baseline / seconds:4.1f}x  "
            f"greatest difference {difference:.1e}"
        )


def fit(size: int = 48, steps: int = 40) -> float:
    """Return the speed that best explains a noisy picture of the drum."""
    np = tensorx.numpy
    noise = numpy.random.default_rng(0).normal(0, 0.01, (size, size))
    seen = drum(numpy, SPEED, size, steps) + noise

    def misfit(speed: Any) -> Any:
        return np.mean((drum(np, speed, size, steps) - seen) ** 2)

    speed = FIRST_GUESS
    for turn in range(8):
        loss, slope = tx.value_and_grad(misfit)(speed)
        print(f"turn {turn}  speed {speed:.4f}  misfit {loss:.2e}")
        speed -= RATE * slope
    return speed


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="cells along a side, when timing")
    parser.add_argument("--steps", type=int, default=50)
    options = parser.parse_args(arguments)
    compare(options.size, options.steps)
    print(f"found the speed {fit():.4f}, and the true one is {SPEED}")


if __name__ == "__main__":
    main()
