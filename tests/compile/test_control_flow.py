"""`scan`, `cond` and `while_loop` against Python's loops and branches."""

import pytest
from compiled import assert_agree, operands

import tensorx as tx

wraps = pytest.mark.parametrize("wrap", [tx.jit, lambda f: f], ids=["jit", "plain"])


def python_scan(f, init, xs=None, length=None, reverse=False):
    count = len(tx.tree.leaves(xs)[0]) if length is None else length
    carry, ys = tx.tree.map(tx.Tensor.copy, init), {}
    for i in sorted(range(count), reverse=reverse):
        carry, y = f(carry, tx.tree.map(lambda x, i=i: x[i].copy(), xs))
        ys[i] = tx.tree.map(tx.Tensor.copy, y)
    return carry, tx.tree.map(lambda *y: tx.stack(y), *(ys[i] for i in range(count)))


def recurrent(scan, w, xs):
    return scan(lambda h, x: ((h @ w + x).tanh(), h * x), xs[0] * 2, xs)


def backwards(scan, w, xs):
    def step(carry, x):
        h, count = carry
        return (h.sin() * x["a"] + x["b"], count + 1), {"total": h.sum() * count}

    return scan(step, (w[0], tx.tensor(0)), {"a": xs, "b": xs[::-1, 0]}, reverse=True)


def swapping(scan, w, xs):
    return scan(lambda c, _: ((c[1], c[0][::-1] * w[0], c[2]), None), (xs[0], xs[1], w), length=5)


def nested(scan, w, xs):
    def outer(h, x):
        h, ys = scan(lambda h, row: ((h * row + x).tanh(), h[0]), h, w)
        return h, ys

    return scan(outer, xs[0], xs)


def in_place(scan, w, xs):
    def step(h, x):
        h += x
        h[0] = w[0, 0] * x[1]
        return h, h

    return scan(step, xs[0], xs)


def branching(scan, w, xs):
    def step(h, x):
        return tx.cond(x[0] > 0, lambda h: (h @ w).tanh(), lambda h: h * x, h), h

    return scan(step, xs[0], xs)


def total(f):
    return lambda *x: sum((y * y).sum() for y in tx.tree.leaves(f(*x)) if y.dtype.kind == "f")


TRANSFORMS = {
    "values": lambda f: f,
    "grad": lambda f: tx.grad(total(f), (0, 1)),
    "second": lambda f: tx.grad(total(tx.grad(total(f), (0, 1))), (0, 1)),
    "jvp": lambda f: lambda *x: tx.jvp(total(f), x, x),
    "vmap": lambda f: lambda w, xs: tx.vmap(f, (0, None))(tx.stack([w, -w]), xs),
    "vmap of grad": lambda f: (
        lambda w, xs: tx.vmap(tx.grad(total(f)), (None, 0))(w, tx.stack([xs, -xs]))
    ),
    "grad of vmap": lambda f: tx.grad(
        total(lambda w, xs: tx.vmap(f, (None, 0))(w, tx.stack([xs, -xs]))), (0, 1)
    ),
    "hessian": lambda f: tx.hessian(total(f)),
}


@pytest.mark.each_device(share=0.01)
@wraps
@pytest.mark.parametrize("width", [2, 14])
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("f", [recurrent, backwards, swapping, nested, in_place, branching])
def test_scan(f, transform, width, wrap):
    found = wrap(TRANSFORMS[transform](lambda *x: f(tx.scan, *x)))
    expected = TRANSFORMS[transform](lambda *x: f(python_scan, *x))
    for scale in (0.05, -0.1):
        given = [x * scale for x in operands("float64", (width, width), (4, width))]
        assert_agree(found(*given), expected(*given), epsilons=4096)


def test_a_loop_and_its_gradient_are_compiled_once():
    def power(r, length):
        return tx.scan(lambda y, _: (y * r, None), 1.0, length=length)[0]

    f, r = tx.jit(tx.grad(power)), tx.tensor(1.000001, dtype="float64")
    text = f.explain(r, 1_000_000)
    assert text.count("repeat 1000000 times") == 2 and len(text.splitlines()) < 20
    assert f(r, 1_000_000).item() == pytest.approx(1e6 * 1.000001**999_999)


@wraps
def test_a_body_that_draws_steps_or_writes(wrap):
    def run(wrap, scan):
        tx.manual_seed(0)
        w, seen = tx.ones(3, requires_grad=True), tx.zeros(3)
        optimizer = tx.optim.AdamW([w], 0.1)

        def learn(carry, x):
            optimizer.zero_grad()
            (w * x).square().sum().backward()
            optimizer.step()
            return carry, w.detach()

        @wrap
        def f(xs):
            drawn = scan(lambda c, x: (c + tx.rand(3), c), xs[0], xs)
            return drawn, scan(learn, None, xs), scan(lambda c, x: (c, seen.add_(x)), None, xs)

        return [f(tx.arange(12.0).reshape(4, 3)) for _ in range(3)], w, seen

    assert_agree(run(wrap, tx.scan), run(lambda f: f, python_scan))


@wraps
def test_a_variable_that_is_rebound_before_the_gradient(wrap):
    def f(scan, weights):
        h = tx.ones(2, dtype="float64")
        for w in weights:
            h, _ = scan(lambda h, _: ((h * w).sin(), None), h, length=3)  # noqa: B023
        return h.sum()

    weights = operands("float64", (2,), (2,))
    found = wrap(tx.grad(lambda weights: f(tx.scan, weights)))(weights)
    assert_agree(found, tx.grad(lambda weights: f(python_scan, weights))(weights))


@wraps
@pytest.mark.parametrize("length", [0, 1, 3])
def test_a_number_takes_the_dtype_of_the_steps(wrap, length):
    f = wrap(lambda xs, start: tx.scan(lambda c, x: (c + x, c), start, xs))
    for start in (0.1, 0.2):
        carry, ys = f(tx.zeros(length, dtype="float64"), start)
        assert (carry.item(), ys.tolist(), ys.dtype) == (start, [start] * length, tx.float64)


@wraps
def test_bad_loops(wrap):
    xs = tx.ones((3, 2))
    cases = [
        (lambda: tx.scan(lambda c, x: (x, x), xs[0, 0], xs), TypeError, "starts as float32"),
        (lambda: tx.scan(lambda c, x: ([c], x), xs[0], xs), TypeError, "structure"),
        (lambda: tx.scan(lambda c, x: c, xs[0], xs), TypeError, "a pair"),
        (lambda: tx.scan(lambda c, x: (c, x), 0, [xs, xs.T]), ValueError, r"\[2, 3\]"),
        (lambda: tx.scan(lambda c, x: (c, x), 0), ValueError, "neither"),
        (lambda: tx.while_loop(lambda v: v > 0, tx.negative, xs), TypeError, "one value"),
    ]
    for f, error, text in cases:
        with pytest.raises(error, match=text):
            wrap(f)()


def choose(x, w):
    return tx.cond(x[0] > 0, lambda x: {"y": x.sqrt() * w}, lambda x: {"y": (-x).log() + 1}, x)["y"]


@pytest.mark.each_device(share=0.2)
@wraps
def test_cond_takes_one_branch_and_its_gradient(wrap):
    def plain(x, w):
        return x.sqrt() * w if x[0] > 0 else (-x).log() + 1

    xs, w = tx.tensor([[1.0, 4.0], [-2.0, -3.0]]), tx.tensor([2.0, 3.0])
    for transform in (lambda f: f, lambda f: tx.grad(total(f), (0, 1)), tx.jacfwd):
        f = wrap(transform(choose))
        assert_agree([f(x, w) for x in xs], [transform(plain)(x, w) for x in xs])
    found = wrap(tx.vmap(tx.grad(total(choose)), (0, None)))(xs, w)
    assert_agree(found, tx.stack([tx.grad(total(plain))(x, w) for x in xs]))


def test_only_the_branch_that_is_taken_writes_or_raises():
    @tx.jit
    def f(x, i):
        return tx.cond(i < len(x), lambda: x.add_(1)[i], lambda: x[0] * 0)

    x = tx.arange(3.0)
    assert [f(x, tx.tensor(i)).item() for i in (1, 7, 2)] == [2, 0, 4]


def test_bad_branches():
    x = tx.ones(2)
    with pytest.raises(TypeError, match="one branch gives"):
        tx.jit(lambda x: tx.cond(x[0] > 0, lambda: x, lambda: x[0]))(x)
    with pytest.raises(RuntimeError, match="draws from"):
        tx.jit(lambda x: tx.cond(x[0] > 0, lambda: tx.rand(2), lambda: x))(x)


def collatz(n):
    def step(state):
        n, count = state
        return tx.where(n % 2 == 0, n // 2, 3 * n + 1), count + 1

    return tx.while_loop(lambda state: state[0] != 1, step, (n, 0))[1]


@pytest.mark.each_device(share=0.2)
@wraps
def test_while_loop(wrap):
    f = wrap(collatz)
    assert [f(tx.tensor(n)).item() for n in (1, 6, 7)] == [0, 8, 16]
    assert wrap(tx.vmap(collatz))(tx.tensor([1, 6, 7])).tolist() == [0, 8, 16]


def test_a_while_loop_fills_a_tensor_and_checks_its_index():
    @tx.jit
    def squares(out, count):
        def step(i):
            out[i] = i * i
            return i + 1

        return tx.while_loop(lambda i: i < count, step, 0)

    out = tx.zeros(4, dtype="int64")
    assert (squares(out, tx.tensor(3)).item(), out.tolist()) == (3, [0, 1, 4, 0])
    with pytest.raises(IndexError):
        squares(out, tx.tensor(9))


def test_a_compiled_while_loop_has_no_gradient():
    slope = tx.grad(lambda x: tx.while_loop(lambda v: v > 1, lambda v: v / 2, x))
    assert slope(tx.tensor(7.0)) == 0.125
    with pytest.raises(RuntimeError, match="no gradient"):
        tx.jit(slope)(tx.tensor(7.0))


@wraps
def test_a_generator_in_the_carry(wrap):
    def step(carry, x):
        noise, generator = tx.random.normal(carry["generator"], ())
        return {"total": carry["total"] + noise * x, "generator": generator}, noise

    f = wrap(lambda generator: tx.scan(step, {"total": 0.0, "generator": generator}, tx.ones(3)))
    for seed in (0, 1):
        (carry, drawn), generator, expected = f(tx.Generator(seed)), tx.Generator(seed), []
        for _ in range(3):
            noise, generator = tx.random.normal(generator, ())
            expected.append(noise)
        assert_agree([carry["total"], drawn], [sum(expected), tx.stack(expected)])
        assert carry["generator"] == generator


def test_branches_that_both_run_may_not_write():
    seen = tx.zeros(())
    f = tx.jit(
        lambda x: tx.jvp(lambda x: tx.cond(x > 0, lambda: seen.add_(1) * x, lambda: x), (x,), (x,))
    )
    with pytest.raises(RuntimeError, match="both branches run"):
        f(tx.tensor(-1.0))
    assert seen == 0
