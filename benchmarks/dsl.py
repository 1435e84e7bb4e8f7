"""tensorx.dsl: build time against the graph's size, and programs beside hand-written models."""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import tensorx as tx
from tensorx import Tensor, dsl, nn
from tensorx._cli.formatting import format_seconds
from tensorx._cli.terminal import show_table

Weights = dict[str, Tensor]
WINDOWS = "n | y=+u, x=+v, c; u, v, c -> m => n | y, x, m"
STRIDED = "n | 2*y=+u, 2*x=+v, c; u, v, c -> m => n | y, x, m"


def chain(terms: int) -> dsl.Term:
    x = dsl.wrap(tx.ones((4, 8)), batch=[4])
    for _ in range(terms // 3):
        x = dsl.tanh(x + dsl.offsets())
    return x


def layers(terms: int) -> dsl.Term:
    x = dsl.wrap(tx.ones((4, 8)), batch=[4])
    for i in range(terms // 5):
        x = dsl.tanh(dsl.param(f"w{i}") @ x + dsl.param(f"b{i}", output=[8]))
    return x


def recurrence(terms: int) -> dsl.Term:
    x, w, state = dsl.wrap(tx.ones((4, 8)), batch=[4]), dsl.param("w"), dsl.normal()
    for _ in range(terms // 4):
        state = state * dsl.tanh(w @ state + x)
    return state


def show_builds(most: int) -> None:
    rows = []
    for terms in (most // 100, most // 10, most):
        for graph in (chain, layers, recurrence):
            term, moments = graph(terms), [time.perf_counter()]
            program = tx.no_grad()(dsl.build(term).__call__)
            for _ in range(2):
                moments.append(time.perf_counter())
                program()
            spans = itertools.pairwise([*moments, time.perf_counter()])
            times = [format_seconds((end - start) / terms) for start, end in spans]
            rows.append([str(terms), graph.__name__, *times])
    show_table(["terms", "graph", "build, a term", "first call", "second call"], rows)


class Model(NamedTuple):
    name: str
    term: dsl.Term
    by_hand: Callable[[Weights], Tensor]


def perceptron(name: str, shape: tuple[int, int], widths: tuple[int, ...]) -> Model:
    images = tx.randn(shape)
    term = dsl.rebatch(images)
    for i, width in enumerate(widths):
        term = dsl.relu(term) if i else term
        term = dsl.param(f"w{i}") @ term + dsl.param(f"b{i}", output=[width])

    def by_hand(w: Weights) -> Tensor:
        x = images
        for i in range(len(widths)):
            x = nn.linear(x.relu() if i else x, w[f"w{i}"], w[f"b{i}"])
        return x

    return Model(f"{name}, beside nn.linear", term, by_hand)


def gate() -> Model:
    x = tx.randn((4096, 256))
    z = dsl.rebatch(x) * dsl.param("a", output=[256]) + dsl.param("b", output=[256])

    def by_hand(w: Weights) -> Tensor:
        z = x * w["a"] + w["b"]
        return z / (1 + (-z).exp()) * z + 1

    return Model("pointwise gate", z / (1 + dsl.exp(-z)) * z + 1, by_hand)


def convolutions() -> list[Model]:
    images, widths = tx.randn((32, 32, 32, 3)), {WINDOWS: 32, STRIDED: 64}
    term, planes = dsl.rebatch(images), images.permute(0, 3, 1, 2).contiguous()
    for i, (spec, width) in enumerate(widths.items()):
        term = dsl.einsum(spec, term, dsl.param(f"w{i}"), sizes={"u": 3, "v": 3})
        term = dsl.relu(term + dsl.param(f"b{i}", output=[width]))
    term = dsl.param("w") @ term + dsl.param("b", output=[10])

    def by_einsum(w: Weights) -> Tensor:
        x = images
        for i, spec in enumerate(widths):
            x = (tx.einsum(spec, x, w[f"w{i}"]) + w[f"b{i}"]).relu()
        return nn.linear(x.flatten(1), w["w"].flatten(1), w["b"])

    def by_conv2d(w: Weights) -> Tensor:
        x = planes
        for i in range(len(widths)):
            x = nn.conv2d(x, w[f"w{i}"].permute(0, 3, 1, 2), w[f"b{i}"], i + 1, 1).relu()
        return nn.linear(x.flatten(1), w["w"].permute(0, 3, 1, 2).flatten(1), w["b"])

    return [
        Model("convolutions, beside einsum", term, by_einsum),
        Model("convolutions, beside nn.conv2d", term, by_conv2d),
    ]


def median_seconds(runs: list[Callable[[], Tensor]], backward: bool, rounds: int) -> list[float]:
    """The runs take turns, so that a change in the machine's load falls on both."""
    seconds: list[list[float]] = [[] for _ in runs]
    for _ in range(rounds):
        for run, times in zip(runs, seconds, strict=True):
            started = time.perf_counter()
            if backward:
                run().sum().backward()
            else:
                tx.no_grad()(run)()
            times.append(time.perf_counter() - started)
    return [statistics.median(times) for times in seconds]


def show_programs(rounds: int) -> bool:
    rows, agree = [], True
    large = perceptron("perceptron", (256, 784), (512, 512, 10))
    small = perceptron("20 small layers", (4, 8), (8,) * 20)
    for model in (large, small, gate(), *convolutions()):
        program = dsl.build(model.term)
        runs = [program, lambda model=model, w=program.parameters: model.by_hand(w)]
        agree &= bool(tx.allclose(*(run() for run in runs), rtol=1e-3, atol=1e-4))
        for name, backward in (("forward", False), ("with gradients", True)):
            ours, theirs = median_seconds(runs, backward, rounds)
            times = map(format_seconds, (ours, theirs))
            rows.append([model.name, name, *times, f"{ours / theirs:.2f}"])
    show_table(["model", "", "program", "by hand", "ratio"], rows)
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--terms", type=int, default=100_000, help="in the largest graph")
    parser.add_argument("--rounds", type=int, default=51, help="of each program")
    options = parser.parse_args()
    if options.terms < 1000 or options.rounds < 1:
        parser.error("--terms must be 1000 or more, and --rounds 1 or more")
    show_builds(options.terms)
    if not show_programs(options.rounds):
        sys.exit("dsl.py: a program and its hand-written model disagree")
    return 0


if __name__ == "__main__":
    sys.exit(main())
