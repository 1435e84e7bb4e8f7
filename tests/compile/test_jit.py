"""`jit` gives what the function gives, or raises; and it traces no more often than it must."""

import collections
import dataclasses
import functools
import gc
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compiled import assert_agree, operands
from support import peak_bytes, read

import tensorx as tx
from tensorx import nn

sampled = pytest.mark.each_device(share=0.3)


@tx.jit
def doubled(x):
    return x * 2


def test_one_trace_for_each_signature():
    f, x = tx.jit(lambda x, n, scale: x * scale + n), tx.ones((4, 4))
    calls = [(x, 1, 0.5), (x + 1, 1, 0.25), (x.T, 1, 0.5), (x, 2, 0.5), (x.astype("int8"), 1, 0.5)]
    for call, traces in zip(calls * 2, [1, 1, 2, 3, 4] + [4] * 5, strict=True):
        assert_agree(f(*call), call[0] * call[2] + call[1], exact=True)
        assert f._traces == traces


def test_slices_of_one_tensor_share_a_trace():
    data, f = tx.arange(100.0), tx.jit(lambda x, y: (x * y).sum())
    for i in range(5):
        x, y = data[i : i + 9], data[i + 1 : i + 10]
        assert f(x, y) == (x * y).sum()
    assert f._traces == 1


def test_the_cache_is_bounded_and_holds_no_argument():
    f, x = tx.jit(lambda x, n: x + n), tx.ones(3)
    for n in range(100):
        f(x, n)
    kept = weakref.ref(x)
    del x
    gc.collect()
    assert (f._traces, kept()) == (64, None)


@dataclasses.dataclass
class Batch:
    x: tx.Tensor
    weight: float
    name: str = dataclasses.field(default="a", metadata={"static": True})


Pair = collections.namedtuple("Pair", "first second")


def test_trees_go_in_and_come_out():
    def f(batch, pair, *, options):
        y = batch.x * batch.weight
        return {"y": [y, y, None], "pair": Pair(pair.first, 3), "b": Batch(y + options["k"], 0.5)}

    jitted, x = tx.jit(f), tx.arange(3.0)
    for weight in (1.5, 2.5):
        arguments = Batch(x, weight), Pair(x, (1, "a"))
        found, expected = (g(*arguments, options={"k": weight}) for g in (jitted, f))
        assert tx.tree.flatten(found)[1] == tx.tree.flatten(expected)[1]
        assert_agree(found, expected, exact=True)
        assert found["y"][0] is found["y"][1] and found["pair"].first is x
    assert jitted._traces == 1


def test_arrays_among_the_arguments_are_tensors():
    f = tx.jit(lambda a, s: (a * s).sum())
    assert [f(np.full(3, n), np.float64(n)).item() for n in (1.0, 2.0)] == [3, 12]
    assert f._traces == 1
    with pytest.raises(TypeError, match="not in place"):
        tx.jit(lambda a: a.sort())(np.ones(3))


FLOATS = {
    "operand": (lambda x, s: (x * s + 1 / s - s**2) / (1 - s), 1),
    "function": (lambda x, s: tx.maximum(x, s) + tx.where(x > s, s, -s), 1),
    "assigned": (lambda x, s: x.copy().__setitem__(0, s) or x * -s, 1),
    "gradient": (lambda x, s: tx.grad(lambda x: (x * x * s / s**3).sum())(x), 1),
    "returned": (lambda x, s: x * 1 + tx.jit(lambda s: s * 2)(s), 1),
    "compared": (lambda x, s: x * s if s > 0.25 else x, 2),
    "by math": (lambda x, s: x * np.sqrt(s), 3),
    "tested": (lambda x, s: x * s if isinstance(s, float) else x, 1),
    "typed": (lambda x, s: x * s if type(s) is float else x, 3),
    "in place": (lambda x, s: x.copy().mul_(s).sub_(x, alpha=s), 1),
    "an option": (lambda x, s: nn.layer_norm(x, eps=s), 3),
}


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", FLOATS)
def test_floats_vary_between_calls(name, dtype):
    (f, traces), (x,) = FLOATS[name], operands(dtype, (20,))
    jitted = tx.jit(f)
    for s in (0.11, 0.3, 0.7):
        assert_agree(jitted(x, s), f(x, s), exact=True)
    assert jitted._traces == traces


@pytest.mark.parametrize("s", [1e-60, 1e60, -0.0, float("nan"), float("inf"), 0.5])
def test_a_float_that_needs_a_wider_dtype(s):
    def f(x, s):
        return x * s * 1e30, x < s

    jitted, x = tx.jit(f), tx.tensor([1e-30, 1e30, 0])
    jitted(x, 0.1)
    assert_agree(jitted(x, s), f(x, s), exact=True)


def test_static_arguments():
    def f(x, power, scale=1.0):
        return x**power * scale

    jitted = tx.jit(f, static_argnames="power")
    assert [jitted(tx.tensor(2.0), p, scale=p).item() for p in (1.0, 2.0)] == [2, 8]
    assert jitted._traces == 2
    with pytest.raises(ValueError, match="no argument 'y'"):
        tx.jit(f, static_argnames=["y"])


def test_a_traced_tensor_that_a_cache_kept_is_unusable():
    table = functools.cache(lambda: tx.ones(3).cumulative_sum())
    with pytest.raises(RuntimeError):
        tx.jit(lambda x: x * table())(tx.ones(3))
    with pytest.raises(RuntimeError, match="trace of jit"):
        table().tolist()


READS = [bool, float, tx.Tensor.item, tx.Tensor.tolist, np.asarray, memoryview, pickle.dumps]
READS += [lambda x: tx.tensor([x, x]), np.from_dlpack, lambda x: range(x.astype("int64"))]


@pytest.mark.parametrize("reader", READS)
def test_asking_for_a_value_is_an_error(reader):
    for f in (lambda x: reader(x), lambda x: reader(x + 1)):
        with pytest.raises((RuntimeError, TypeError), match="cond"):
            tx.jit(f)(tx.tensor(1.0))


def test_constants_stay_known_and_are_fresh_at_each_call(capsys):
    def f(x):
        table = tx.tensor([1.0, 2.0, 3.0])
        count = int((table * 2).sum())
        print(x, table)
        table[1:] += x[1:]
        return table, tx.arange(count)

    jitted = tx.jit(f)
    for _ in range(3):
        table, steps = jitted(tx.ones(3))
        assert (table.tolist(), steps.tolist()) == ([1, 3, 4], list(range(12)))
        steps.fill_(0)
    assert capsys.readouterr().out == "<traced> [1. 2. 3.]\n" * 2


def test_arguments_that_alias():
    def f(a, b):
        a += 1
        return a * b

    jitted = tx.jit(f)
    for pick in [lambda x: (x[:4], x[4:]), lambda x: (x[:4], x[2:6]), lambda x: (x[:4], x[:4])] * 2:
        x, y = tx.arange(8.0), tx.arange(8.0)
        assert_agree([jitted(*pick(x)), x], [f(*pick(y)), y], exact=True)


def test_a_write_to_an_argument_is_seen_by_autograd():
    x, w = tx.ones(3), tx.ones(3, requires_grad=True)
    bump = tx.jit(lambda x: x.add_(1))
    bump(x)
    y = (x * w).sum()
    assert bump(x) is x
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


OPTIMIZERS = {
    "sgd": lambda p: tx.optim.SGD(p, 0.1, momentum=0.9, dampening=0.3),
    "adamw": lambda p: tx.optim.AdamW(p, 0.1, amsgrad=True),
}


def train(wrap, make_optimizer, dtype):
    tx.manual_seed(0)
    table, w = (x.requires_grad_() for x in operands(dtype, (20, 8), (8, 5)))
    optimizer, running = (
        make_optimizer([table, w]),
        [tx.zeros(8, dtype=dtype), tx.ones(8, dtype=dtype)],
    )

    @wrap
    def step(tokens, labels):
        optimizer.zero_grad()
        hidden = nn.batch_norm(
            nn.dropout(nn.embedding(tokens, table), 0.25), *running, training=True
        )
        loss = nn.cross_entropy(tx.checkpoint(lambda h: nn.dropout(h @ w, 0.1))(hidden), labels)
        loss.backward()
        tx.optim.clip_grad_norm_([table, w], 1.0)
        optimizer.step()
        return loss.detach()

    losses = []
    for i in range(6):
        optimizer.lr *= 0.9
        losses.append(step((tx.arange(6) + i) % 20, tx.arange(6) % 5))
    for tokens, label, text in [(20, 0, "20 is out of range"), (0, 5, "class 5")]:
        tx.manual_seed(1)  # a replay takes all its random numbers before it can fail
        before = w.detach().copy()
        with pytest.raises(IndexError, match=text):
            step(tx.full(6, tokens), tx.full(6, label))
        assert_agree(w.detach(), before, exact=True)
    return [losses, table, w, running, optimizer.state_dict()], step


@pytest.mark.each_device(share=0.2)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_training_step(name, dtype):
    (found, step), (expected, _) = (
        train(w, OPTIMIZERS[name], dtype) for w in (tx.jit, lambda f: f)
    )
    assert_agree(found, expected, epsilons=256)
    assert step._traces <= 2


def test_gradients_add_up_over_calls_and_a_schedule_may_be_inside():
    w = tx.ones(3, requires_grad=True)
    optimizer = tx.optim.SGD([w], 1.0)
    add = tx.jit(lambda x: (w * x).sum().backward())

    @tx.jit
    def step(optimizer):
        optimizer.step()
        optimizer.lr *= 0.5

    for _ in range(3):
        add(tx.arange(3.0))
        step(optimizer)
    assert (w.grad.tolist(), optimizer.lr) == ([0, 3, 6], 0.125)
    assert w.tolist() == [1, 1 - 2.75, 1 - 5.5]


def test_backward_may_not_leave_the_function():
    w = tx.ones(3, requires_grad=True)
    y = w * 2
    with pytest.raises(RuntimeError, match="computed outside"):
        tx.jit(lambda y: y.sum().backward())(y)
    y.sum().backward()
    assert w.grad.tolist() == [2, 2, 2]


@sampled
def test_draws_are_those_of_the_plain_function():
    def f(x, generator):
        noise, generator = tx.random.normal(generator, x.shape)
        other, _ = tx.random.integers(generator.fold_in(3).split()[1], 300_000, 0, 9)
        return x + noise + tx.rand(x.shape), other, tx.randperm(5), generator

    def run(f):
        tx.manual_seed(1)
        generator, found = tx.Generator(2), []
        for _ in range(3):
            *drawn, generator = f(tx.ones(7), generator)
            found.append(drawn)
        return found, generator.state, tx.random.get_state()

    jitted = tx.jit(f)
    assert_agree(run(jitted), run(f), exact=True)
    assert jitted._traces == 1
    with pytest.raises(RuntimeError, match="cannot be compiled"):
        tx.jit(lambda: tx.manual_seed(0))()


@sampled
def test_a_cache_that_grows_needs_no_new_trace():
    def decode(cache, position, x):
        cache[:, :, position] = x
        visible = tx.arange(cache.shape[2]) <= position
        position += 1
        return nn.scaled_dot_product_attention(x[:, :, None], cache, cache, visible[None])

    jitted, xs = tx.jit(decode), operands("float32", (6, 1, 2, 8))[0]
    states = [(tx.zeros((1, 2, 6, 8)), tx.tensor(0)) for _ in "ab"]
    for x in xs:
        assert_agree(jitted(*states[0], x), decode(*states[1], x))
    assert jitted._traces == 1
    with pytest.raises(IndexError, match="6 is out of range for axis 2"):
        jitted(*states[0], xs[0])


CHECKED = [
    (lambda x, i: x[i], 3, IndexError),
    (lambda x, i: x[i[0]] is None, -4, IndexError),
    (lambda x, i: x.copy().put_(i, 1), 3, IndexError),
    (lambda x, i: x.astype("int64") // i, 0, ZeroDivisionError),
    (lambda x, i: tx.linalg.inv(tx.eye(2) * i), 0, np.linalg.LinAlgError),
]


@pytest.mark.parametrize("f, wrong, error", CHECKED)
def test_a_replay_checks_values(f, wrong, error):
    jitted, x = tx.jit(f), tx.ones(3)
    jitted(x, tx.tensor([1]))
    with pytest.raises(error):
        jitted(x, tx.tensor([wrong]))
    assert_agree(jitted(x, tx.tensor([2])), f(x, tx.tensor([2])))


def test_sparse_products():
    def f(s, x):
        return tx.grad(lambda x: (s @ x).tanh().sum())(x)

    s, jitted = tx.SparseTensor([[0, 2, 2], [1, 0, 3]], [0.1, 0.2, 0.3], (3, 4)), tx.jit(f)
    for x in operands("float32", (4, 2), (4, 2)):
        s.values *= 0.5
        assert_agree(jitted(s, x), f(s, x))
    assert jitted._traces == 1


def loss(w, x):
    return ((x @ w).tanh() ** 2).sum()


COMPOSED = {
    "grad": tx.grad,
    "grad of grad": lambda f: tx.grad(lambda w, x: (tx.grad(f)(w, x) ** 2).sum()),
    "vmap": lambda f: tx.vmap(f, (None, 0)),
    "vmap of grad": lambda f: tx.vmap(tx.grad(f), (None, 0)),
    "grad of vmap": lambda f: tx.grad(lambda w, x: tx.vmap(f, (None, 0))(w, x).sum()),
    "jvp": lambda f: lambda w, x: tx.jvp(f, (w, x), (w, x)),
    "hessian": tx.hessian,
    "checkpoint": lambda f: tx.grad(tx.checkpoint(f)),
    "fuse": tx.fuse,
}


@pytest.mark.parametrize("name", COMPOSED)
def test_it_composes_in_either_order(name):
    transform = COMPOSED[name]
    ways = [tx.jit(transform(loss)), transform(tx.jit(loss)), tx.jit(transform(tx.jit(loss)))]
    for scale in (0.1, 0.2):
        w, x = (each * scale for each in operands("float64", (3, 2), (5, 3)))
        for way in ways:
            assert_agree(way(w, x), transform(loss)(w, x))


def test_the_gradient_of_a_result_repeats_draws_and_ignores_later_rebinding():
    def run(wrap):
        tx.manual_seed(0)
        layers, x = [w.requires_grad_() for w in operands("float64", (4, 4), (4, 4))], tx.ones(4)
        layer = wrap(lambda x: nn.dropout(x.astype("float64") @ w / 9, 0.3).tanh())
        for w in layers * 2:  # noqa: B007
            x = layer(x)
        x.sum().backward()
        return [each.grad for each in layers], tx.rand(1)

    assert_agree(run(tx.jit), run(lambda f: f))


def test_the_gradient_of_a_function_that_updates_a_buffer():
    def run(wrap):
        w, mean = tx.ones(3, requires_grad=True), tx.ones(3)
        f = wrap(lambda: (w * mean.mul_(2).copy()).sum())
        (f() + f()).backward()
        return w.grad, mean

    assert_agree(run(tx.jit), run(lambda f: f), exact=True)


def test_modes_are_part_of_the_signature():
    w = tx.ones(2, requires_grad=True)
    f = tx.jit(lambda: (w * 2, tx.ones(1)))
    with tx.no_grad(), tx.defaults(dtype=tx.float64):
        assert [(y.requires_grad, y.dtype.name) for y in f()] == [
            (False, "float32"),
            (False, "float64"),
        ]
    assert [(y.requires_grad, y.dtype.name) for y in f()] == [(True, "float32"), (False, "float32")]


def test_trying_one_thread_changes_no_result():
    f, (x, w) = tx.jit(lambda x, w: (x @ w).tanh().sum(0)), operands("float64", (256, 48), (48, 48))
    assert len({read(f(x, w)).tobytes() for _ in range(300)}) == 1


def test_threads_call_one_function_at_once():
    w = operands("float64", (64, 64))[0] / 64
    start = threading.Barrier(4)

    def f(x):
        return ((x @ w).tanh() @ w + x).sum(0)

    def work(seed):
        x = tx.random.normal(tx.Generator(seed), (200 + seed % 2, 64), dtype="float64")[0]
        start.wait()
        for _ in range(30):
            assert_agree(jitted(x), f(x))

    jitted = tx.jit(f)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_temporaries_share_an_arena_and_checkpoint_still_saves_memory():
    def deep(wrap):
        def block(x):
            for _ in range(6):
                x = tx.softmax(x)
            return x

        return tx.jit(
            tx.grad(lambda x: functools.reduce(lambda x, _: wrap(block)(x), range(6), x)[0, 0])
        )

    x = tx.ones((256, 1024))
    plain, saving = deep(lambda f: f), deep(tx.checkpoint)
    assert_agree(plain(x), saving(x))
    assert (
        peak_bytes(lambda: saving(x)) < 20 * x.nbytes < 36 * x.nbytes < peak_bytes(lambda: plain(x))
    )


def test_explain_shows_what_was_fused_and_runs_nothing():
    @tx.jit
    def f(x, w, b):
        b += 1
        x.sin()
        return nn.gelu(x @ w + b), (x * x + x * x).sum()

    x, w, b = operands("float32", (4, 30, 50), (50, 70), (70,))
    before, text = read(b).copy(), f.explain(x, w, b)
    assert "matmul 120x50 @ 50x70, then add, gelu" in text
    assert "fused 6000: multiply, add, sum" in text
    assert "sin" not in text and "bytes of temporaries" in text
    assert (read(b) == before).all()


def test_it_looks_like_its_function_and_pickles():
    assert (doubled.__name__, pickle.loads(pickle.dumps(doubled))) == ("doubled", doubled)
    assert pickle.loads(pickle.dumps(tx.jit(loss)))(tx.zeros((1, 1)), tx.ones((1, 1))) == 0
    with pytest.raises(TypeError, match="returns a object"):
        tx.jit(lambda: object())()


def test_a_row_that_a_traced_index_picks_never_passes_for_a_view():
    def updated(x, i):
        row = x[i]
        row += 1

    def outdated(x, i):
        row = x[i]
        x[i] = 0
        return row * 2

    def moved(x, i):
        x[i + 1] = x[i]
        x[i] += x[i + 1]

    x, i = tx.arange(6).reshape(3, 2), tx.tensor(1)
    for f in (updated, outdated):
        with pytest.raises(RuntimeError, match="is a copy if i is traced"):
            tx.jit(f)(x, i)
    tx.jit(moved)(x, i)
    assert x.tolist() == [[0, 1], [4, 6], [2, 3]]


def test_under_vmap_it_is_replayed(capsys):
    def f(x, y, scale):
        print("ran")
        x += 1
        return x * y * scale + tx.rand(()), y.sum(), x

    def run(f):
        tx.manual_seed(0)
        xs, ys = tx.arange(6.0).reshape(2, 3), tx.arange(3.0)
        inner = tx.vmap(f, (0, None, None), (0, None, 0))
        return [tx.vmap(inner, (0, None, None))(xs, ys, scale) for scale in (0.3, 0.4, 0.5)], xs

    found = run(tx.jit(f))
    assert capsys.readouterr().out == "ran\n" * 2
    assert_agree(found, run(f), exact=True)


def test_under_vmap_it_may_close_over_a_mapped_tensor_or_a_parameter():
    def f(wrap, xs):
        def example(x):
            return wrap(lambda y: x * y)(x + 1) + tx.grad(lambda w: wrap(lambda y: w * y)(x))(xs[1])

        return tx.vmap(example)(xs)

    assert_agree(f(tx.jit, tx.arange(3.0)), f(lambda f: f, tx.arange(3.0)))


@pytest.mark.parametrize("compiler", [tx.jit, tx.fuse])
def test_a_tensor_that_becomes_batched_in_place(compiler):
    def f(a):
        total = tx.ones(a.shape)
        total += a
        return total, tx.grad(lambda a: a.sin().sum() + (a * 2).sum())(a)

    (x,) = operands("float32", (3, 200, 200))
    assert_agree(compiler(tx.vmap(f))(x), tx.vmap(f)(x), exact=True)


def test_hooks_run_once_and_results_keep_their_own_history():
    def run(wrap):
        w = tx.ones(3, requires_grad=True)
        w.register_hook(lambda g: g * 3)
        wrap(lambda: (w * w).sum())().backward()
        hidden, total = wrap(lambda: (h := w * 2, (h * h).sum()))()
        hidden.retain_grad()
        total.backward()
        whole, part = wrap(lambda: (y := w * 2, y[:2]))()
        part.mul_(3)
        whole.sum().backward()
        return w.grad, hidden.grad, wrap(lambda: tx.ones(2).requires_grad_())()

    assert_agree(run(tx.jit), run(lambda f: f), exact=True)


def test_a_result_of_a_step_never_loses_its_history_unnoticed():
    v, w = tx.ones(3, requires_grad=True), tx.ones(3, requires_grad=True)
    other = tx.jit(lambda: v.sum().backward() or (w * 2).sum())()
    with pytest.raises(RuntimeError, match="inside that function"):
        (other + w.sum()).backward()


def test_catching_the_refusal_of_a_value_does_not_hide_it():
    def f(x):
        try:
            return x * x.item()
        except Exception:
            return x

    with pytest.raises(RuntimeError, match="no values"):
        tx.jit(f)(tx.ones(1))
