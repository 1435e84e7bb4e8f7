"""What `jit` and `fuse` gain, and what compiling costs. JAX and Numba take part if installed."""

import importlib.util
import multiprocessing
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tensorx as tx
from tensorx._cli.arguments import Parser
from tensorx._cli.bench.agreement import Sample, difference, take_sample
from tensorx._cli.bench.case import Case
from tensorx._cli.bench.command import measure
from tensorx._cli.bench.inputs import make_inputs
from tensorx._cli.bench.libraries import SUBJECT
from tensorx._cli.bench.memory import peak_growth
from tensorx._cli.bench.programs import POLYNOMIAL_STEPS
from tensorx._cli.bench.results import Settings, Status
from tensorx._cli.bench.selection import select_cases
from tensorx._cli.bench.service import Service
from tensorx._cli.bench.sizes import format_size, parse_size
from tensorx._cli.bench.timing import seconds_per_call, wait_until_idle
from tensorx._cli.bench.worker import Worker
from tensorx._cli.exits import FAILED, exit_status, print_error
from tensorx._cli.formatting import NOTHING, format_ratio, format_seconds
from tensorx._cli.terminal import show, show_table

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
from train import initial_weights, loss_of

HAS_JAX, HAS_NUMBA = (importlib.util.find_spec(name) is not None for name in ("jax", "numba"))
PEERS = ("jax",) if HAS_JAX else ()
PROGRAM_SIZES, FUSE_SIZES = ("256k", "16M"), ("64k", "1M", "8M")
LAUNCHES = (1000, 10_000, 100_000)
ROUNDS, ROUND_SECONDS = 9, 0.01


class WrongResultError(Exception):
    """A result that makes its time meaningless."""


def require_agreement(what: object, found: Any, expected: Any) -> None:
    samples = [
        x if isinstance(x, Sample) else take_sample(np.asarray(x), "float32")
        for x in (found, expected)
    ]
    if gap := difference(*samples, "float32"):
        raise WrongResultError(f"{what}: {gap}")


def in_new_process(f: Callable[..., Any], *arguments: Any) -> Any:
    wait_until_idle()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(f, *arguments).result()


def in_turns(*timers: timeit.Timer) -> list[float]:
    """Return each one's median time of a call, over rounds that take turns."""
    counts = [max(1, int(ROUND_SECONDS / min(timer.repeat(3, 1)))) for timer in timers]
    rounds: list[list[float]] = [[] for _ in timers]
    turns = list(zip(timers, counts, rounds, strict=True))
    for _ in range(ROUNDS):
        for timer, count, times in turns:
            times.append(timer.timeit(count) / count)
        turns.reverse()  # so that nobody always inherits the same caches
    return [statistics.median(times) for times in rounds]


def beside(theirs: float | None, ours: float) -> str:
    return f"{format_seconds(theirs)} {format_ratio(theirs / ours)}" if theirs else NOTHING


def numba_programs() -> dict[str, Callable[..., np.ndarray]]:
    """Return three of the programs as loops. A plain constant would make Numba use float64."""
    from numba import float32, njit, prange

    @njit(parallel=True)
    def stencil(a):
        out = np.empty((a.shape[0] - 2, a.shape[1] - 2), a.dtype)
        for i in prange(out.shape[0]):
            above, level, below, row = a[i], a[i + 1], a[i + 2], out[i]
            for j in range(len(row)):
                corners = above[j] + above[j + 2] + below[j] + below[j + 2]
                sides = above[j + 1] + below[j + 1] + level[j] + level[j + 2]
                around = float32(0.0625) * corners + float32(0.125) * sides
                row[j] = around + float32(0.25) * level[j + 1]
        return out

    @njit(parallel=True)
    def polynomial(a):
        out = np.empty_like(a)
        for i in prange(len(a)):
            x = a[i] * float32(0.03125)
            for _ in range(POLYNOMIAL_STEPS):
                x = x * (float32(1.5) - float32(0.5) * x * x)
            out[i] = x
        return out

    @njit(parallel=True)
    def distances(a, b):
        out = np.empty((len(a), len(b)), a.dtype)
        columns = np.ascontiguousarray(b.T)  # lets the inner loop use vectors
        xs, ys, zs = columns[0], columns[1], columns[2]
        for i in prange(len(a)):
            x, y, z, row = a[i, 0], a[i, 1], a[i, 2], out[i]
            for j in range(len(row)):
                dx, dy, dz = x - xs[j], y - ys[j], z - zs[j]
                row[j] = np.sqrt(dx * dx + dy * dy + dz * dz)
        return out

    return {"stencil": stencil, "polynomial": polynomial, "distances": distances}


def time_numba(cases: Sequence[Case], settings: Settings) -> list[float]:
    programs, reference, times = numba_programs(), Service(), []
    reference.start("reference", None)
    for case in cases:
        call = partial(programs[case.operation.name], *make_inputs(case).values())
        require_agreement(f"Numba on {case.key}", call(), reference.prepare(case))
        time_once = partial(seconds_per_call, timeit.Timer(call), settings.round_seconds)
        times.append(min(time_once() for _ in range(settings.rounds)))
    return times


def programs() -> None:
    """Whole programs in and out of cache, with the speed-up of tx.jit over each peer"""
    cases = select_cases(["stencil", "polynomial", "distances"], [], PROGRAM_SIZES)
    run = measure(cases, Settings(PEERS))
    for row in run.rows:
        for name, outcome in row.outcomes.items():
            if outcome.status is not Status.OK:
                raise WrongResultError(f"{name} on {row.case.key}: {outcome.detail}")
    numba = in_new_process(time_numba, cases, run.settings) if HAS_NUMBA else [None] * len(cases)
    table = []
    for row, loops in zip(run.rows, numba, strict=True):
        others = row.outcomes[SUBJECT].eager_seconds, row.seconds_of("jax"), loops
        cells = [beside(each, row.seconds) for each in others]
        table.append([str(row.case.key), format_seconds(row.seconds), *cells])
    show_table(["case", "tx.jit", "eager", "jax.jit", "Numba"], table)


def first_call_of(library: str, case: Case) -> float:
    with closing(Worker(library, None)) as worker:
        worker.call(Service.prepare, case)
        return worker.call(Service.first_call)


def first_call() -> None:
    """The first call, in a new process that has compiled one trivial function"""
    table = []
    for case in select_cases(["programs"]):
        ours = first_call_of(SUBJECT, case)
        theirs = first_call_of("jax", case) if HAS_JAX else None
        table.append([str(case.key), format_seconds(ours), beside(theirs, ours)])
    show_table(["case", "tx.jit", "jax.jit"], table)


def chain(size: int, repeats: int) -> tuple[Callable[..., Any], list[Any]]:
    def f(x, y):
        for _ in range(repeats):
            x = abs(x * y - 0.5) + y
        return x

    return f, [tx.rand(size), tx.rand(size)]


def unrolled_network(repeats: int) -> tuple[Callable[..., Any], list[Any]]:
    def loss(weights, x):
        for _ in range(repeats):
            x = tx.tanh(x @ weights[0] + weights[1])
        return (x * x).mean()

    return tx.grad(loss), [[tx.randn((16, 16)) / 4, tx.randn(16)], tx.randn((8, 16))]


GROWING = {
    "chain, 8 elements": partial(chain, 8),
    "chain, 64k elements": partial(chain, 1 << 16),
    "network and gradient": unrolled_network,
}


def launches_in(name: str, repeats: int) -> int:
    f, arguments = GROWING[name](repeats)
    return int(tx.jit(f).explain(*arguments).split()[1].replace(",", ""))


def time_compiling(name: str, wanted: int) -> tuple[int, float, float]:
    """Return the launches, the first call's time beyond a later one's, and the later one's."""
    few, more = launches_in(name, 10), launches_in(name, 20)  # these also warm the compiler up
    per_repeat = (more - few) // 10
    repeats = wanted // per_repeat
    f, arguments = GROWING[name](repeats)
    call, times = partial(tx.jit(f), *arguments), []
    for _ in range(2):  # not timeit, which would turn the garbage collector off
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return few + (repeats - 10) * per_repeat, times[0] - times[1], times[1]


def compile_time() -> None:
    """Tracing and compiling as a program grows, each in a new process"""
    table = []
    for name in GROWING:
        for wanted in LAUNCHES:
            launches, seconds, later = in_new_process(time_compiling, name, wanted)
            cells = format_seconds(seconds), f"{1e6 * seconds / launches:.1f}"
            table.append([name, f"{launches:,}", *cells, format_seconds(later)])
    show_table(["program", "launches", "compiling", "us a launch", "later call"], table)


def softmax(a, b, w):
    powers = tx.exp(a - tx.max(a, axis=1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def standardize(a, b, w):
    centred = a - a.mean(1, keepdims=True)
    return centred / tx.sqrt((centred * centred).mean(1, keepdims=True) + 1e-5) * b


def network_gradient(a, b, w):
    def loss(w):
        error = tx.tanh(a @ w + 0.1) @ w.T - b
        return (error * error).mean()

    return tx.grad(loss)(w)


def update_in_place(a, b, w):
    a *= 0.9
    a += 0.1 * b * b
    return a


def branch(a, b, w):
    gap = a - b
    return gap * 0.5 + b if (gap * gap).mean() > 1 else gap + b


COLUMNS = 64
# `a` and `b` have the case's size, in rows of COLUMNS, and `w` is a square matrix.
FUSED: dict[str, Callable[..., tx.Tensor]] = {
    "add alone": lambda a, b, w: a + b,
    "exp alone": lambda a, b, w: tx.exp(a),
    "sum alone": lambda a, b, w: a.sum(),
    "short chain": lambda a, b, w: 2 * a + b,
    "long chain": lambda a, b, w: 0.5 * a * (1 + tx.tanh(0.8 * (a + 0.045 * a * a * a))) * b,
    "strided chain": lambda a, b, w: tx.where(a.T > 0, a.T, b.T[::-1] * 0.1),
    "squared distance": lambda a, b, w: ((a - b) ** 2).sum(),
    "column sums": lambda a, b, w: (a * b).sum(0),
    "softmax": softmax,
    "standardize rows": standardize,
    "product in the middle": lambda a, b, w: tx.tanh((a * b) @ w + 1) * b,
    "network and gradient": network_gradient,
    "update in place": update_in_place,
    "branch on a value": branch,
}


def fuse() -> None:
    """The time under fuse, with its speed-up over the plain function"""
    table, speedups = [[name] for name in FUSED], {}
    for size in map(parse_size, FUSE_SIZES):
        a, b = (tx.randn((size // COLUMNS, COLUMNS)) for _ in range(2))
        w = tx.randn((COLUMNS, COLUMNS)) / COLUMNS**0.5
        for cells, (name, f) in zip(table, FUSED.items(), strict=True):
            case, both = f"{name}, {format_size(size)}", (tx.fuse(f), f)
            require_agreement(f"fuse on {case}", *(g(a.copy(), b, w) for g in both))
            written = a.copy()  # shared, because where memory lies changes the time
            fused, plain = in_turns(*(timeit.Timer(partial(g, written, b, w)) for g in both))
            speedups[case] = plain / fused
            cells.append(f"{format_seconds(fused)} {format_ratio(plain / fused)}")
    show_table(["function", *FUSE_SIZES], table)
    lowest = min(speedups, key=speedups.__getitem__)
    show(f"Lowest: {format_ratio(speedups[lowest])} ({lowest})")


SMALL_CALLS: dict[str, tuple[Callable[..., tx.Tensor], str]] = {
    "one operation": (lambda a, b: a + b, "a, b"),
    "three tensors": (lambda a, b, c: (a * b + c) * a - b, "a, b, c"),
    "two tensors and a float": (lambda a, b, rate: (a - rate * b) * a - b, "a, b, 0.1"),
    "a list of tensors": (lambda x: (x[0] * x[1] + x[2]) * x[0] - x[1], "[a, b, c]"),
}


def small_call() -> None:
    """A call on tensors of 16 elements, with the speed-up of tx.jit over eager"""
    table, tensors = [], {name: tx.randn(16) for name in "abc"}
    for name, (f, arguments) in SMALL_CALLS.items():
        statement, scopes = f"f({arguments})", [{**tensors, "f": g} for g in (tx.jit(f), f)]
        require_agreement(name, *(eval(statement, scope) for scope in scopes))
        jitted, eager = in_turns(*(timeit.Timer(statement, globals=scope) for scope in scopes))
        table.append([name, format_seconds(jitted), beside(eager, jitted)])
    show_table(["call", "tx.jit", "eager"], table)


STEPS, BATCH, CONTEXT, LAYERS, WIDTH = 30, 16, 128, 4, 128  # the example's model


def train(jitted: bool) -> tuple[list[float], list[float], int]:
    """Return each step's loss and seconds, and the most bytes that the steps add to the process."""
    for_weights, for_batches = tx.Generator(0).split()
    weights = initial_weights(for_weights, LAYERS, WIDTH, CONTEXT)
    optimizer = tx.optim.AdamW(weights, 2e-3)
    batches, _ = tx.random.integers(for_batches, (STEPS, BATCH, CONTEXT + 1), 0, 64)
    losses, seconds = [], []

    def step(batch: tx.Tensor) -> tx.Tensor:
        optimizer.zero_grad()
        loss = loss_of(weights, batch)
        loss.backward()
        tx.optim.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        return loss.detach()

    def take_steps(step: Callable[[tx.Tensor], tx.Tensor]) -> None:
        for batch in batches:
            started = time.perf_counter()
            losses.append(step(batch).item())
            seconds.append(time.perf_counter() - started)

    peak = peak_growth(partial(take_steps, tx.jit(step) if jitted else step))
    return losses, seconds, peak


def training() -> None:
    """The step of examples/train.py, each in a new process (Linux only)"""
    if sys.platform != "linux":
        return
    eager, jitted = (in_new_process(train, each) for each in (False, True))
    require_agreement("the losses under jit", jitted[0], eager[0])
    table, medians = [], []
    for name, (losses, seconds, peak) in {"eager": eager, "tx.jit": jitted}.items():
        medians.append(statistics.median(seconds))
        times = map(format_seconds, (seconds[0], medians[-1]))
        table.append([name, *times, f"{peak / 2**20:.0f}", f"{losses[-1]:.4f}"])
    show_table(["", "first step", "median step", "peak MiB", "last loss"], table)
    show(f"Speed-up: {format_ratio(medians[0] / medians[1])}")


SECTIONS = {
    section.__name__.replace("_", "-"): section
    for section in (programs, first_call, compile_time, fuse, small_call, training)
}


def main() -> int:
    parser = Parser(description=__doc__)
    choices = ", ".join(SECTIONS)
    parser.add_argument("sections", nargs="*", help=f"some of {choices} (default: all)")
    names, status = parser.parse_args().sections or list(SECTIONS), 0
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; the sections are {choices}")
    for name in names:
        show(str(SECTIONS[name].__doc__), "bold")
        try:
            SECTIONS[name]()
        except WrongResultError as error:
            print_error(str(error))
            status = FAILED
        show()
        wait_until_idle()
    return status


if __name__ == "__main__":
    sys.exit(exit_status(main))
