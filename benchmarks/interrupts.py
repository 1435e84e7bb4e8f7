"""How long Ctrl-C can take to stop each family of operations (not on Windows).

A timer sends a signal every few milliseconds while an operation runs, for two seconds at most, and
then its handler raises. The figure is the longest that a signal waited for the handler, plus the
time from the raise to the caller. It needs about 8 GB of memory.
"""

import argparse
import itertools
import signal
import sys
import time
from collections.abc import Callable
from functools import partial

import tensorx as tx
from tensorx._cli.terminal import show_table

PROMISE, LONGEST_RUN, TICK = 0.5, 2.0, 0.005  # seconds
LARGE = 1 << 28  # elements that exist in memory
Operation = Callable[[], object]


def repeated(*shape: int, dtype: str = "float32") -> tx.Tensor:
    """Return a view of any size that takes the memory of one row."""
    return tx.ones(shape[-1], dtype=dtype).broadcast_to(shape)


def backward(f: Callable[..., tx.Tensor], *shapes: tuple[int, ...]) -> Operation:
    leaves = [tx.randn(shape, requires_grad=True) for shape in shapes]
    loss = f(*leaves).sum()
    return lambda: (loss.backward(), leaves)  # a leaf that is gone would need no gradient


def sum_of_sines(x: tx.Tensor) -> tx.Tensor:
    """Long by its many operations, since each temporary must be one that could be allocated."""
    for _ in range(30):
        x = x.sin() + 1
    return x.sum()


def endless_loop(size: int) -> Operation:
    """Return a compiled `while_loop` that never ends."""
    loop = tx.jit(lambda x: tx.while_loop(lambda v: v.sum() > 0, lambda v: (v + 1).sqrt(), x))
    loop(tx.zeros(size))  # compiles, and takes no turn
    return partial(loop, tx.ones(size))


attention = tx.nn.scaled_dot_product_attention
tropical = partial(tx.tropical, "ij,jk->ik")
# Each entry makes the operands, and returns the call.
FAMILIES: dict[str, Callable[[], Operation]] = {
    "elementwise": lambda: partial(tx.pow, repeated(1 << 18, 1 << 10, dtype="complex64"), 0.3j),
    "transposed copy": lambda: tx.ones((1 << 14, 1 << 15)).T.contiguous,
    "concat": lambda: partial(tx.concat, [tx.ones(1 << 16)] * (1 << 14)),
    "random": lambda: partial(tx.randn, 4 * LARGE),
    "sum of a broadcast": lambda: repeated(1 << 30, 1 << 10).sum,
    "p-norm of columns": lambda: partial(repeated(1 << 30, 1 << 10).norm, 2.5, 0),
    "scan, one line": lambda: tx.ones(1).broadcast_to((4 * LARGE,)).cumulative_sum,
    "scan, complex product": lambda: tx.ones(LARGE, dtype="complex64").cumulative_prod,
    "scan, columns": lambda: partial(repeated(1 << 24, 64).cumulative_sum, 0),
    "matmul, square": lambda: partial(tx.matmul, *[repeated(1 << 14, 1 << 14)] * 2),
    "matmul, deep": lambda: partial(tx.matmul, repeated(1 << 36, 64).T, repeated(1 << 36, 64)),
    "matmul, tall int64": lambda: partial(
        tx.matmul, repeated(1 << 20, 4096, dtype="int64"), repeated(4096, 256, dtype="int64")
    ),
    "matmul, bfloat16": lambda: partial(tx.matmul, *[repeated(20000, 20000, dtype="bfloat16")] * 2),
    "tropical": lambda: partial(tropical, *[tx.randn((1 << 13, 1 << 13))] * 2),
    "tropical, backward": lambda: backward(tropical, (192, 1 << 18), (1 << 18, 192)),
    "log_einsum": lambda: partial(tx.log_einsum, "ij,jk->ik", *[tx.randn((4096, 4096)) * 99] * 2),
    "sort": lambda: tx.randn(LARGE).sort,
    "argsort": lambda: tx.randn(LARGE // 2, dtype="float64").argsort,
    "argsort, few values": lambda: tx.randint(9, (LARGE,), dtype="int8").argsort,
    "topk": lambda: partial(tx.arange(LARGE, dtype="int32").topk, 1000),
    "unique": lambda: partial(tx.unique_all, tx.randn(LARGE // 4)),
    "searchsorted": lambda: partial(tx.searchsorted, tx.linspace(0, 1, LARGE), tx.rand(LARGE)),
    "gather": lambda: partial(tx.take, tx.ones(LARGE), tx.randint(LARGE, (LARGE,))),
    "scatter": lambda: partial(
        tx.scatter_reduce, tx.ones(LARGE), 0, tx.randint(LARGE, (LARGE,)), tx.ones(LARGE), "amax"
    ),
    "mask": lambda: partial(tx.nonzero, tx.ones(2 * LARGE, dtype="bool")),
    "softmax, one row": lambda: partial(tx.softmax, tx.ones(2 * LARGE), -1),
    "layer_norm, backward": lambda: backward(tx.nn.layer_norm, (1 << 18, 1024), (1024,), (1024,)),
    "attention": lambda: partial(
        attention, repeated(1, 1, 64, 64), *[repeated(1, 1, 1 << 30, 64)] * 2
    ),
    "attention, backward": lambda: backward(attention, *[(1, 1, 1 << 16, 64)] * 3),
    "conv2d": lambda: partial(tx.nn.conv2d, tx.ones((8, 512, 256, 256)), tx.ones((512, 512, 7, 7))),
    "max_pool2d": lambda: partial(tx.nn.max_pool2d, tx.ones((1, 1, 4096, 8192)), 4096, 1),
    "fuse": lambda: partial(tx.fuse(sum_of_sines), repeated(1 << 18, 1 << 10)),
    "jit": lambda: partial(tx.jit(sum_of_sines), repeated(1 << 18, 1 << 10)),
    "jit, while_loop of scalars": lambda: endless_loop(1),
    "jit, while_loop of tensors": lambda: endless_loop(1 << 20),
    "sparse product": lambda: partial(
        tx.matmul, (tx.rand((8192, 8192)) - 0.8).relu().to_sparse(), tx.ones((8192, 4096))
    ),
    "from a range": lambda: partial(tx.tensor, range(LARGE)),
    "from nested lists": lambda: partial(tx.tensor, [[1.0] * 1000] * (1 << 20)),
    "tolist": lambda: repeated(1 << 15, 1 << 10).tolist,
    "fft": lambda: partial(tx.fft.fft, tx.ones(LARGE // 2, dtype="complex64")),
    "solve": lambda: partial(tx.linalg.solve, tx.randn((12000, 12000)), tx.ones(12000)),
    "svd": lambda: partial(tx.linalg.svd, tx.randn((5000, 5000))),
    "eig": lambda: partial(tx.linalg.eig, tx.randn((3000, 3000))),
    "eigvalsh, a stack": lambda: partial(tx.linalg.eigvalsh, tx.randn((1 << 20, 16, 16))),
    "median": lambda: partial(tx.median, tx.randn(2 * LARGE)),
    "convolve": lambda: partial(tx.convolve, tx.ones(1 << 22), tx.ones(1 << 20)),
    "gamma": lambda: partial(tx.random.gamma, tx.Generator(0), LARGE, 0.5),
}


def worst_latency(operation: Operation) -> tuple[float, float]:
    """Return that, and how long the operation ran."""
    looks = [time.perf_counter()]

    def handler(*_: object) -> None:
        looks.append(time.perf_counter())
        if looks[-1] - looks[0] > LONGEST_RUN:
            signal.signal(signal.SIGALRM, lambda *_: None)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, TICK, TICK)
    try:
        _held = operation()  # freeing it is no part of the operation
        signal.signal(signal.SIGALRM, lambda *_: None)
    except KeyboardInterrupt:
        pass
    ended = time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, 0)
    longest_wait = max((b - a for a, b in itertools.pairwise(looks)), default=0)
    return longest_wait + ended - looks[-1], ended - looks[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", default="", help="only the families whose name holds this")
    wanted = parser.parse_args().op
    counts = sorted({1, tx.get_num_threads()})
    rows, late = [], False
    for name in (name for name in FAMILIES if wanted in name):
        row = [name]
        for count in counts:
            tx.set_num_threads(count)
            latency, seconds = worst_latency(FAMILIES[name]())
            row += [f"{1000 * latency:.0f}", f"{1000 * seconds:.0f}"]
            late |= latency > PROMISE
        rows.append(row)
    columns = [f"{what} ms, {count} thr." for count in counts for what in ("Stop", "Ran")]
    show_table(["Family", *columns], rows)
    return late


if __name__ == "__main__":
    sys.exit(main())
