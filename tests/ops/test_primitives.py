"""Every primitive under vjp, jvp and vmap, against finite differences and a loop."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cases.programs import PROGRAMS, directions
from support import make, read

import tensorx as tx

STEP, EXAMPLES = 1e-6, 3
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda p: f"{p.name}-{p.dtype}")


@pytest.fixture(autouse=True)
def doubles():
    with tx.defaults(dtype="float64"):
        yield


def assert_close(found, expected, tolerance=1e-9):
    found, expected = tx.tree.leaves(found), tx.tree.leaves(expected)
    assert [(x.shape, x.dtype) for x in found] == [(y.shape, y.dtype) for y in expected]
    for x, y in zip(found, expected, strict=True):
        np.testing.assert_allclose(read(x.detach()), read(y), rtol=tolerance, atol=tolerance)


def floats_of(program):
    return lambda *xs: [y for y in program.results(*xs) if y.dtype.kind in "fc"]


def loss_of(f):
    """A real number that is not linear in the results, so that second derivatives show."""

    def loss(*xs):
        ys = tx.tree.leaves(f(*xs))
        weights = directions([np.empty(y.shape, y.dtype.name) for y in ys], 7)
        terms = [(y * (make(w) + y / 4)).real.sum() for y, w in zip(ys, weights, strict=True)]
        return sum(terms, tx.zeros(()))

    return loss


def gradient_of(f, count):
    return tx.grad(loss_of(f), range(count))


def by_differences(f, xs, vs):
    ahead, behind = (f(*(x + s * v for x, v in zip(xs, vs, strict=True))) for s in (STEP, -STEP))
    return tx.tree.map(lambda a, b: (a - b) / (2 * STEP), ahead, behind)


def inner(xs, ys):
    return sum(((x.conj() * y).real.sum() for x, y in zip(xs, ys, strict=True)), tx.zeros(()))


def check_derivatives(f, xs):
    vs = [make(v) for v in directions([read(x) for x in xs])]
    value, tangent = tx.jvp(f, xs, vs)
    assert_close(value, f(*xs))
    assert_close(tangent, by_differences(f, xs, vs), 2e-6)
    gradient = gradient_of(f, len(xs))
    assert_close(inner(gradient(*xs), vs), by_differences(loss_of(f), xs, vs), 2e-5)
    assert_close(tx.jvp(gradient, xs, vs)[1], by_differences(gradient, xs, vs), 2e-5)


def by_loop(f, arguments, axes):
    pairs = list(zip(arguments, axes, strict=True))
    rows = [f(*(x if a is None else x.take(i, a) for x, a in pairs)) for i in range(EXAMPLES)]
    return tx.tree.map(lambda *each: tx.stack(each), *rows)


def batches(program):
    """All arguments mapped, along their first and their last axis; and each alone."""
    rows = [program.arrays(example) for example in range(EXAMPLES)]
    count = len(program.shapes)
    alone = [tuple(0 if i == j else None for i in range(count)) for j in range(count)]
    for axes in [(0,) * count, (-1,) * count, *alone[: count * (count > 1)]]:
        columns = zip(zip(*rows, strict=True), axes, strict=True)
        yield [make(x[0] if axis is None else np.stack(x, axis)) for x, axis in columns], axes


def check_forward_and_reverse(program):
    if program.dtype != "int32":
        check_derivatives(floats_of(program), [make(x) for x in program.arrays()])


def check_mapped(program):
    f, count = floats_of(program), len(program.shapes)
    if not program.is_mappable:
        with pytest.raises(RuntimeError, match="depends on values"):
            tx.vmap(program.results)(*next(batches(program))[0])
        return
    for xs, axes in batches(program):
        functions = [program.results]
        if program.dtype != "int32":
            check_derivatives(tx.vmap(f, axes), xs)
            functions += [gradient_of(f, count), lambda *xs: tx.jvp(f, xs, xs)[1]]
        for function in () if program.draws else functions:
            assert_close(tx.vmap(function, axes)(*xs), by_loop(function, xs, axes))


def check_mapped_directions(program):
    """One forward pass for all the tangents or cotangents, as in a Jacobian."""
    if program.dtype == "int32":
        return
    f, xs = floats_of(program), [make(x) for x in program.arrays()]
    ys, pull_back = tx.vjp(f, *xs)
    functions = [(lambda *us: pull_back(list(us)), ys)]
    if not program.draws:
        functions.append((lambda *vs: tx.jvp(f, xs, vs)[1], xs))
    for function, like in functions if ys else ():
        given = directions([np.empty((EXAMPLES, *x.shape), x.dtype.name) for x in like])
        given, axes = [make(x) for x in given], (0,) * len(like)
        assert_close(tx.vmap(function)(*given), by_loop(function, given, axes))


def check_nested(program):
    """Two levels, each of which maps other arguments."""
    if program.draws or not program.is_mappable:
        return
    xs, count = next(batches(program))[0], len(program.shapes)
    outer, rest = (0, *[None] * (count - 1)), (None, *[0] * (count - 1))
    if count == 1:
        xs, rest = [tx.stack([xs[0], xs[0].flip(0), xs[0].roll(1, 0)])], (0,)
    found = tx.vmap(tx.vmap(program.results, rest), outer)(*xs)
    assert_close(found, by_loop(lambda *ys: by_loop(program.results, ys, rest), xs, outer))


@pytest.mark.each_device
def test_repeated_eigenvalues_have_a_gradient_but_no_second_derivative():
    def loss(x):
        w, v = tx.linalg.eigh(x)
        return ((v * w.exp()) @ v.mT * make(np.array([[1.0, 2.0], [3.0, 5.0]]))).sum()

    xs = make(np.stack([np.eye(2) * n for n in range(1, EXAMPLES + 1)]))
    assert_close(tx.vmap(tx.grad(loss))(xs), by_loop(tx.grad(loss), [xs], (0,)))
    with pytest.raises(RuntimeError, match="no second derivative"):
        tx.vmap(tx.hessian(loss))(xs)


CHECKS = [check_forward_and_reverse, check_mapped, check_mapped_directions, check_nested]


@pytest.mark.each_device(share=0.01)
@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
@each_program
def test_program(program, check):
    check(program)


def primitives_without_a_case():
    from tensorx._core import PRIMITIVES

    with tx.defaults(dtype="float64"):
        for program in PROGRAMS:
            check_mapped(program)
        test_repeated_eigenvalues_have_a_gradient_but_no_second_derivative()
    return sorted(primitive.name for primitive in PRIMITIVES if not primitive.transformed)


@pytest.mark.cpu_only
def test_every_primitive_has_a_case():
    """In a process of its own, so that no other test counts."""
    code = "import test_primitives as t; print(*t.primitives_without_a_case(), sep=', ')"
    here = Path(__file__).parent
    code = f"import sys; sys.path[:0] = {[str(here), str(here.parent)]}; {code}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("", "")
