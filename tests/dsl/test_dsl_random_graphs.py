"""Random graphs, against NumPy: with every shape stated, with rows left out, and in any order."""

import random
from typing import NamedTuple

import numpy as np
import pytest
from support import read

from tensorx import dsl
from tensorx.dsl import _solver as solver

ROWS = ("batch", "output", "input")


class Step(NamedTuple):
    kind: str
    operands: tuple
    rows: tuple  # batch, output and input


def broadcast(a, b):
    return tuple(np.broadcast_shapes(*pair) for pair in zip(a, b, strict=True))


def widened(x, rows, result):
    pairs = zip(rows, result, strict=True)
    return x.reshape([n for own, full in pairs for n in (1,) * (len(full) - len(own)) + own])


def pointwise(f):
    def evaluate(a, b):
        rows = broadcast(a[1], b[1])
        return f(widened(*a, rows), widened(*b, rows)), rows

    return evaluate


def composed(a, b):
    (x, (left_batch, outputs, inner)), (y, (right_batch, other, inputs)) = a, b
    assert inner == other
    x = x.reshape(*left_batch, np.prod(outputs, dtype=int), -1)
    z = x @ y.reshape(*right_batch, x.shape[-1], -1)
    return z.reshape(z.shape[:-2] + outputs + inputs), (z.shape[:-2], outputs, inputs)


def transposed(a):
    x, (batch, outputs, inputs) = a
    axes = np.split(np.arange(x.ndim), np.cumsum([len(batch), len(outputs)]))
    return x.transpose(*axes[0], *axes[2], *axes[1]), (batch, inputs, outputs)


def along_last_output(f):
    def evaluate(a, *others):
        x, (batch, outputs, inputs) = a
        assert outputs
        axis = len(batch + outputs) - 1
        y = np.moveaxis(f(np.moveaxis(x, axis, -1), *(z for z, _ in others)), -1, axis)
        return y, (batch, (*outputs[:-1], y.shape[axis]), inputs)

    return evaluate


def correlated(x, kernel):
    assert kernel.ndim == 1
    return np.lib.stride_tricks.sliding_window_view(x, len(kernel), -1) @ kernel


def halved(x):
    assert x.shape[-1] % 2 == 0
    return x[..., 1::2]


def summed_over_batch(a):
    x, (batch, *others) = a
    return x.sum(tuple(range(len(batch)))), ((), *others)


KINDS = {
    "add": (dsl.add, pointwise(np.add)),
    "mul": (dsl.pointmul, pointwise(np.multiply)),
    "compose": (dsl.matmul, composed),
    "window": (
        lambda a, b: dsl.einsum("...|...->...,t<+k; k => ...|...->...,t", a, b),
        along_last_output(correlated),
    ),
    "sin": (dsl.sin, lambda a: (np.sin(a[0]), a[1])),
    "transpose": (lambda a: dsl.einsum1("...|..i..->..o.. => ...|..o..->..i..", a), transposed),
    "halve": (
        lambda a: dsl.einsum1("...|...->...,2*t+1 => ...|...->...,t", a),
        along_last_output(halved),
    ),
    "pool": (lambda a: dsl.einsum1("...|...->... => ...->...", a), summed_over_batch),
    "total": (
        lambda a: dsl.einsum1("...|...->... =>", a),
        lambda a: (np.asarray(a[0].sum()), ((), (), ())),
    ),
}


def cells(rows, number):
    shape = sum(rows, ())
    return np.sin(np.arange(np.prod(shape)).reshape(shape) + number), rows


def random_steps(rng):
    """Return a graph that has a solution. Every step is used, by the sum of totals at the end."""
    steps, values = [], []

    def add(kind, *operands, rows=None):
        arguments = [values[i] for i in operands]
        values.append(KINDS[kind][1](*arguments) if operands else cells(rows, len(steps)))
        steps.append(Step(kind, operands, values[-1][1]))
        return len(steps) - 1

    def row():
        return tuple(rng.choice([1, 2, 2, 3, 4]) for _ in range(rng.choice([0, 0, 1, 1, 2])))

    def within(sizes):
        return tuple(rng.choice([n, n, n, 1]) for n in sizes[rng.choice([0, 0, 0, 1]) :])

    add("leaf", rows=(row(), row(), row()))
    for _ in range(rng.randint(2, 9)):
        a, kind = rng.randrange(len(steps)), rng.choice([*list(KINDS)[:-1], "add", "compose"])
        batch, outputs, _ = rows = steps[a].rows
        fresh = {
            "add": tuple(map(within, rows)),
            "mul": tuple(map(within, rows)),
            "compose": (within(batch), row(), outputs),
            "window": ((), (rng.randint(1, 2),), ()),
        }
        operands = [a]
        if kind in fresh:
            is_new = kind == "window" or rng.random() < 0.6
            operands.append(add("leaf", rows=fresh[kind]) if is_new else rng.randrange(len(steps)))
        try:
            add(kind, *(operands[::-1] if kind == "compose" else operands))
        except (AssertionError, ValueError):
            continue
    unused = set(range(len(steps))) - {i for step in steps for i in step.operands}
    first, *others = (add("total", i) for i in sorted(unused))
    for other in others:
        first = add("add", first, other)
    return steps


def terms_of(steps, left_out=(), counted=()):
    terms = []
    for number, (kind, operands, rows) in enumerate(steps):
        if operands:
            terms.append(KINDS[kind][0](*(terms[i] for i in operands)))
            continue
        stated = {name: rows[i] for i, name in enumerate(ROWS) if (number, i) not in left_out}
        if number in counted:
            make = dsl.wrap if number % 2 else dsl.reshape
            terms.append(make(cells(rows, number)[0], **stated))
        else:
            terms.append(dsl.sin(dsl.offsets(**stated, dtype="float64") + number))
    return terms


def shapes_of(program, terms):
    return [(s.batch, s.output, s.input) for s in map(program.shape_of, terms)]


def check(steps, terms):
    """NumPy, given the leaves' shapes alone, must find the same other shapes and the same sum."""
    program, values = dsl.build(terms[-1]), []
    shapes = shapes_of(program, terms)
    for number, (kind, operands, _) in enumerate(steps):
        arguments = [values[i] for i in operands]
        values.append(KINDS[kind][1](*arguments) if operands else cells(shapes[number], number))
    assert [rows for _, rows in values] == shapes
    np.testing.assert_allclose(read(program()), values[-1][0], rtol=1e-9, atol=1e-9)
    return shapes


def with_gaps(rng):
    steps = random_steps(rng)
    leaves = [number for number, step in enumerate(steps) if not step.operands]
    left_out = {(number, i) for number in leaves for i in range(3) if rng.random() < 0.35}
    return steps, terms_of(steps, left_out, {number for number in leaves if rng.random() < 0.3})


def test_stated_shapes_compute_what_numpy_does():
    for seed in range(150):
        steps = random_steps(random.Random(seed))
        assert check(steps, terms_of(steps)) == [step.rows for step in steps]


def test_inferred_shapes_are_a_solution():
    refusals = []
    for seed in range(400):
        steps, terms = with_gaps(random.Random(seed))
        try:
            dsl.build(terms[-1])
        except ValueError as error:
            refusals.append(str(error))
        else:
            check(steps, terms)
    # All of these graphs have a solution, but some have many, or need an array split otherwise.
    assert sum("nothing fixes" not in each for each in refusals) < 12
    assert len(refusals) < 60


@pytest.fixture
def shuffling(monkeypatch):
    rng = random.Random(0)

    class Shuffled(solver.ConstraintBuilder):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            for constraints in vars(self.system).values():
                if isinstance(constraints, list):
                    rng.shuffle(constraints)
            for each in self.system.broadcasts:
                each.operands = rng.sample(each.operands, len(each.operands))

    return lambda on: monkeypatch.setattr(
        solver, "ConstraintBuilder", Shuffled if on else Shuffled.__base__
    )


def outcome(terms):
    try:
        return shapes_of(dsl.build(terms[-1]), terms)
    except ValueError:
        return None


def test_the_order_of_constraints_changes_nothing(shuffling):
    for seed in range(250):
        _, terms = with_gaps(random.Random(seed))
        shuffling(False)
        expected = outcome(terms)
        shuffling(True)
        assert [outcome(terms) for _ in range(2)] == [expected] * 2, seed
