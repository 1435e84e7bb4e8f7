"""Sparse tensors beside SciPy's CSR arrays and PyTorch's CSR and COO tensors, where installed."""

import argparse
import importlib.util
import sys
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

import tensorx as tx
from tensorx._cli.bench.timing import seconds_per_call, wait_until_idle
from tensorx._cli.formatting import format_ratio, format_seconds
from tensorx._cli.terminal import show_table

Cases = dict[str, Callable[[], Any]]
COLUMNS = (16, 128)


def random_entries(size: int, count: int, skewed: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """With `skewed`, a few rows hold many of the entries, as in a graph of links."""
    rng = np.random.default_rng(seed)
    places = rng.random((2, count)) ** [[4 if skewed else 1], [1]]
    return (places * size).astype(np.int64), rng.random(count, np.float32)


def shared_cases(build: Callable[[int], Any], operands: list[Any]) -> Cases:
    a, b, vector = build(0), build(1), operands[0]
    transposed = a.T if scipy.sparse.issparse(a) else a.transpose(0, 1)
    cases: Cases = {
        "build": lambda: build(0),
        "build, a @ vector": lambda: build(0) @ vector,
        "a @ vector": lambda: a @ vector,
        "a.T @ vector": lambda: transposed @ vector,
        "a + b": lambda: a + b,
        "a @ b": lambda: a @ b,
        "a * 2": lambda: a * 2,
    }
    return cases | {f"a @ {x.shape[1]} columns": lambda x=x: a @ x for x in operands[1:]}


def selections(a: Any) -> Cases:
    size = a.shape[0]
    rows = np.random.default_rng(3).integers(0, size, size // 10)
    return {
        "a quarter of the rows": lambda: a[size // 4 : size // 2],
        "a tenth, at random": lambda: a[rows],
        "a.sum(1)": lambda: a.sum(1),
    }


def learn(multiply: Callable[[Any, Any], Any], a: Any, leaf: Any, x: Any) -> None:
    leaf.grad = x.grad = None
    multiply(a, x).sum().backward()


def of_tensorx(entries: list[Any], size: int, operands: list[np.ndarray]) -> Cases:
    def build(which: int) -> tx.SparseTensor:
        return tx.SparseTensor(*entries[which], (size, size))

    a, learnt, x = build(0), build(0).requires_grad_(), tx.tensor(operands[1], requires_grad=True)
    cases = shared_cases(build, [tx.tensor(each) for each in operands]) | selections(a)
    return cases | {"product and gradients": lambda: learn(tx.matmul, learnt, learnt.values, x)}


def of_scipy(entries: list[Any], size: int, operands: list[np.ndarray]) -> Cases:
    def build(which: int) -> Any:
        indices, values = entries[which]
        return scipy.sparse.csr_array((values, tuple(indices)), shape=(size, size))

    a = build(0)
    return shared_cases(build, operands) | selections(a)


def of_torch(entries: list[Any], size: int, operands: list[np.ndarray], csr: bool) -> Cases:
    import torch

    def build(which: int) -> Any:
        a = torch.sparse_coo_tensor(*map(torch.from_numpy, entries[which]), (size, size)).coalesce()
        return a.to_sparse_csr() if csr else a

    a, learnt = build(0), build(0).requires_grad_()
    cases = shared_cases(build, [torch.tensor(each) for each in operands])
    cases["a.sum(1)"] = lambda: a.sum(1, keepdim=True)
    if csr:
        x = torch.tensor(operands[1], requires_grad=True)
        cases["product and gradients"] = lambda: learn(torch.sparse.mm, learnt, learnt, x)
    return cases


def row_sums(result: Any) -> np.ndarray:
    return np.asarray(result.sum(1) if result.ndim == 2 else result)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="rows, and columns")
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--skewed", action="store_true", help="give a few rows many entries")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each timing")
    options = parser.parse_args()
    size, rng = options.size, np.random.default_rng(2)
    entries = [random_entries(size, options.entries, options.skewed, seed) for seed in (0, 1)]
    operands = [rng.random(shape, np.float32) for shape in (size, *((size, n) for n in COLUMNS))]
    given = entries, size, operands
    libraries = {"tensorx": of_tensorx(*given), "SciPy CSR": of_scipy(*given)}
    if importlib.util.find_spec("torch"):
        warnings.filterwarnings("ignore", "Sparse")
        libraries |= {"torch CSR": of_torch(*given, True), "torch COO": of_torch(*given, False)}

    table, agrees = [], True
    for name, own in libraries["tensorx"].items():
        times = []
        for cases in libraries.values():
            wait_until_idle()
            run = cases.get(name)
            times.append(seconds_per_call(timeit.Timer(run), options.seconds) if run else None)
        if peer := libraries["SciPy CSR"].get(name):
            agrees &= np.allclose(row_sums(own()), row_sums(peer()), rtol=1e-3)
        best = min(filter(None, times[1:]), default=None)
        table.append([name, *map(format_seconds, times), format_ratio(best and best / times[0])])
    show_table(["case", *libraries, "against the best"], table)
    if not agrees:
        print("the results differ from SciPy's", file=sys.stderr)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
