"""Times vmap, jvp and the Jacobians beside torch.func and JAX, with and without jit."""

import argparse
import functools
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

import tensorx as tx
from tensorx._cli.formatting import format_ratio, format_seconds
from tensorx._cli.terminal import show_table

ROUNDS, SECONDS = 7, 0.05
COMPARED = {"torch.func": "tensorx", "JAX": "tensorx", "jax.jit": "tx.jit"}


def network(xp: Any, weights: list[Any], x: Any) -> Any:
    for w in weights[:-1]:
        x = xp.tanh(x @ w / len(w) ** 0.5)
    return x @ weights[-1]


def loss(xp: Any, weights: list[Any], x: Any) -> Any:
    return (network(xp, weights, x) ** 2).mean()


def per_sample_gradients(xp: Any, t: Any, x: Any, *weights: Any) -> Any:
    return t.vmap(t.grad(functools.partial(loss, xp)), (None, 0))(list(weights), x)[0]


def gradient_of_vmap(xp: Any, t: Any, x: Any, *weights: Any) -> Any:
    mapped = t.vmap(functools.partial(loss, xp), (None, 0))
    return t.grad(lambda weights: mapped(weights, x).mean())(list(weights))[0]


def ensemble(xp: Any, t: Any, x: Any, *weights: Any) -> Any:
    return t.vmap(functools.partial(network, xp), (0, None))(list(weights), x)


def hessian_vector_product(xp: Any, t: Any, x: Any, *weights: Any) -> Any:
    gradient = t.grad(lambda weights: loss(xp, weights, x))
    return t.jvp(gradient, (list(weights),), (list(weights),))[1][0]


def jacobian(name: str, xp: Any, t: Any, x: Any, *weights: Any) -> Any:
    f = loss if name == "hessian" else network
    return getattr(t, name)(functools.partial(f, xp, list(weights)))(x)


def layers(width: int, *stack: int) -> list[tuple[int, ...]]:
    return [(*stack, width, width)] * 3


CASES: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]]]] = {
    "per-sample gradients, 128 x 64": (per_sample_gradients, [(128, 64), *layers(64)]),
    "gradient of vmap, 512 x 256": (gradient_of_vmap, [(512, 256), *layers(256)]),
    "ensemble of 16, 64 x 128": (ensemble, [(64, 128), *layers(128, 16)]),
    "Hessian-vector product, 256 x 256": (hessian_vector_product, [(256, 256), *layers(256)]),
    **{
        f"{name}, 256": (functools.partial(jacobian, name), [(256,), *layers(256)])
        for name in ("jacfwd", "jacrev", "hessian")
    },
}


def calls(program: Callable[..., Any], arrays: list[np.ndarray]) -> dict[str, Callable[[], Any]]:
    ours, theirs, placed = (
        [make(x) for x in arrays] for make in (tx.tensor, torch.tensor, jnp.array)
    )
    in_jax = functools.partial(program, jnp, jax)
    jitted, ours_jitted = jax.jit(in_jax), tx.jit(functools.partial(program, tx, tx))
    return {
        "tensorx": lambda: program(tx, tx, *ours),
        "tx.jit": lambda: ours_jitted(*ours),
        "torch.func": lambda: program(torch, torch.func, *theirs),
        "JAX": lambda: in_jax(*placed).block_until_ready(),
        "jax.jit": lambda: jitted(*placed).block_until_ready(),
    }


def measure(timed: dict[str, Callable[[], Any]]) -> list[float]:
    """Return each one's median over rounds that take turns, after a check of their results."""
    expected, *others = (np.asarray(call()) for call in timed.values())
    for other in others:
        np.testing.assert_allclose(other, expected, atol=1e-3 * np.abs(expected).max())
    counts = [max(int(SECONDS / timeit.timeit(call, number=1)), 1) for call in timed.values()]
    rounds = [
        [timeit.timeit(call, number=n) / n for call, n in zip(timed.values(), counts, strict=True)]
        for _ in range(ROUNDS)
    ]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    generator, table = np.random.default_rng(0), []
    for name, (program, shapes) in CASES.items():
        timed = calls(program, [generator.standard_normal(shape, np.float32) for shape in shapes])
        seconds = dict(zip(timed, measure(timed), strict=True))
        cells = {library: format_seconds(each) for library, each in seconds.items()}
        for peer, ours in COMPARED.items():
            cells[peer] += f" {format_ratio(seconds[peer] / seconds[ours])}"
        table.append([name, *cells.values()])
    show_table(["case", *timed], table)
    print("The speed-up over jax.jit is that of tx.jit, and the others are those of eager tensorx.")


if __name__ == "__main__":
    main()
