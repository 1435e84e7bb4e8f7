"""What a trace notices, what runs as usual, and what is refused."""

import functools
import gc
import weakref
from collections import OrderedDict, deque
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
import pytest
from test_fuse import assert_agree, check, check_gradients, operands

import tensorx as tx


def counted(f):
    def counting(*arguments, **options):
        runs.append(None)
        return f(*arguments, **options)

    runs = []
    return tx.fuse(counting), runs


def test_one_trace_for_each_signature():
    fused, runs = counted(lambda x, scale=1.0: x * scale + 1)
    x = tx.ones((2, 3))
    calls = [(x,), (x.T,), (x[0],), (x.astype("int8"),), (x, 2), (x, 2.0), (x, 0.0), (x, -0.0)]
    calls += [(x.with_names("a", "b"),), (x.detach().requires_grad_(),), (x, float("nan"))]
    for arguments in calls * 2:
        expected = arguments[0] * (*arguments, 1.0)[1] + 1
        assert_agree(fused(*arguments), expected, True)
    assert len(runs) == len(calls)
    with tx.defaults(dtype="float64"):
        assert fused(calls[3][0]).dtype == tx.float64
    with tx.no_grad():
        assert not fused(calls[9][0]).requires_grad


def test_the_cache_is_bounded_and_holds_no_argument():
    fused, runs = counted(lambda x: x * 2 + 1)
    for size in (*range(1, 66), 65, 1):
        x = tx.ones(size)
        fused(x)
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert len(runs) == 66 and reference() is None


def test_nested_arguments_and_results():
    def f(pair, *, extra):
        return {"sum": [pair[0] * 2 + extra["x"], 3], "same": pair[1], "shape": pair[0].shape}

    a, b = tx.ones(2), tx.zeros(2)
    fused, runs = counted(f)
    for _ in range(2):
        found = fused((a, b), extra={"x": a})
        assert found["sum"][0].tolist() == [3, 3] and found["sum"][1] == 3
        assert found["same"] is b and found["shape"] == (2,)
    assert len(runs) == 1


def changes_a_view(a, b):
    whole = a * b + 1
    part = whole[1:]
    (part @ b)[0] = 0
    part[0] *= a[0]
    return whole, part


def residual(a, b):
    h = a @ b
    h += (h * 2).tanh()
    return h


def partly_frozen(a, b):
    with tx.no_grad():
        scale = a * b + 2
    return scale * a - tx.stop_gradient(b * b), scale


TRACED_ONCE = {
    "matmul": lambda a, b: tx.nn.silu(a @ b + 1) * (a.T @ b) * 2,
    "sort": lambda a, b: (a * b + 1).sort() * 2 - a.topk(1)[0],
    "joined": lambda a, b: tx.concat([a * 2 + 1, *tx.split(b - a, 2)]).exp() + 1,
    "indexed": lambda a, b: (a * b + 1)[[2, 0]] * tx.arange(4, device=a.device) + [1, 2, 3, 4],
    "masked": lambda a, b: (a * b + 1)[a > 0].exp() * 2,
    "inverse": lambda a, b: tx.linalg.inv(a * b + 9 * tx.eye(4)) * 2 + 1,
    "complex": lambda a, b: (tx.fft.fft(a * 2 + b) * 1j).real * 2 + 1,
    "integer division": lambda a, b: a * (a.astype("int32") // (b.astype("int32") ** 2 + 1)),
    "created": lambda a, b: a.new_ones(4) * tx.zeros_like(b).add_(a) + tx.full(4, 2.0),
    "named": lambda a, b: (a.with_names("i", "j") * b + 1).sum("i") * 2,
    "einsum": lambda a, b: tx.einsum("ij,kj->ki", a + 1, b * b) * 2 + 1,
    "nested": lambda a, b: tx.fuse(lambda x: x * b + 1)(a * a),
    "views": changes_a_view,
    "residual": residual,
    "detached in place": lambda a, b: (a * 2 + 1).detach().add_(b),
    "no_grad": partly_frozen,
}


@pytest.mark.each_device(share=0.1)
@pytest.mark.parametrize("name", TRACED_ONCE)
def test_other_operations_run_as_usual(name):
    f, tensors = TRACED_ONCE[name], operands("float64", (4, 4), (4, 4))
    fused, runs = counted(f)
    for _ in range(3):
        assert_agree(fused(*tensors), f(*tensors), False)
    assert len(runs) == 1
    check_gradients(f, *tensors)


def test_a_shape_that_depends_on_values():
    fused = tx.fuse(lambda x: (kept := x[x > 0]) * len(kept) + 1)
    for values, expected in [([1, -1], [2]), ([-1, 2], [3]), ([1, 2], [3, 5]), ([0, 0], [])]:
        assert fused(tx.tensor(values)).tolist() == expected


def test_writes_to_arguments_and_captured_tensors_happen_once_a_call():
    total = tx.zeros(2)

    @tx.fuse
    def f(x, y):
        before = y * 2 + 1
        x += 1
        total.add_(x * y + before)
        return before

    x = tx.ones(2)
    assert [f(x, x)[0].item() for _ in range(2)] == [3, 5]
    assert (x.tolist(), total.tolist()) == ([3, 3], [21, 21])


def test_draws_are_fresh_and_those_of_the_plain_function():
    def f(x):
        return (x * 2 + tx.randn(3)).dropout(0.5) + tx.rand(()) * 3

    found = []
    for function in (f, tx.fuse(f)):
        tx.manual_seed(0)
        found.append([function(tx.ones(3)).tolist() for _ in range(3)])
    assert found[0] == found[1] and found[0][0] != found[0][1]


def test_captured_values_are_followed():
    class Model:
        def __init__(self):
            self.layers, self.scale = [SimpleNamespace(w=tx.ones(2, requires_grad=True))], 1.0

        def weight(self):
            return self.layers[0].w * self.scale

        @tx.fuse
        def __call__(self, x):
            return self.weight() * x + shift

    model, x, shift = Model(), tx.full(2, 2.0), tx.zeros(2)
    model(x).sum().backward()
    assert model.layers[0].w.grad.tolist() == [2, 2]
    model.layers[0].w.detach().add_(1)
    assert model(x).tolist() == [4, 4]
    model.layers[0].w = tx.full(2, 3.0)
    assert model(x).tolist() == [6, 6]
    model.scale = 2.0
    assert model(x).tolist() == [12, 12]
    shift = tx.ones(2)
    assert model(x).tolist() == [13, 13]


class Holder:
    __slots__ = ("__dict__", "slot")
    shared = 1

    def __init__(self):
        self.slot, self._hidden, self._rows = 1, 1, [1]
        self.numbers, self.options, self.ordered, self.seen = [1], {}, OrderedDict(a=1), set()

    @property
    def hidden(self):
        return self._hidden

    def __iter__(self):
        return iter(self._rows)


CHANGES = {
    "number in a list": (lambda h: h.numbers[0], lambda h: h.numbers.__setitem__(0, 2)),
    "longer list": (lambda h: sum(h.numbers), lambda h: h.numbers.append(1)),
    "new key": (lambda h: h.options.get("a", 1), lambda h: h.options.update(a=2)),
    "ordered dict": (lambda h: h.ordered["a"], lambda h: h.ordered.update(a=2)),
    "set": (lambda h: 1 + len(h.seen), lambda h: h.seen.add(0)),
    "slot": (lambda h: h.slot, lambda h: setattr(h, "slot", 2)),
    "property": (lambda h: h.hidden, lambda h: setattr(h, "_hidden", 2)),
    "hidden class attribute": (lambda h: h.shared, lambda h: setattr(h, "shared", 2)),
    "iteration": (sum, lambda h: setattr(h, "_rows", [2])),
}


@pytest.mark.parametrize(("read", "change"), CHANGES.values(), ids=CHANGES)
def test_changes_to_captured_objects_are_followed(read, change):
    holder, x = Holder(), tx.ones(())
    fused, runs = counted(lambda x, h=holder: x * read(h) + 1)
    assert [fused(x).item() for _ in range(2)] == [2, 2]
    change(holder)
    assert [fused(x).item() for _ in range(2)] == [3, 3] and len(runs) == 2


def test_state_that_the_function_rebinds():
    def run(wrap):
        holder, total, past = Holder(), tx.zeros(2), deque()

        @wrap
        def step(x):
            nonlocal total
            if not hasattr(holder, "table"):
                holder.table = tx.arange(2) + 1
            total, holder.slot = total * 2 + x, holder.slot * x + 1
            past.append(x * holder.options.setdefault("scale", x * 3))
            return total + holder.table * holder.slot + sum(past)

        return [step(tx.full(2, value)).tolist() for value in (1.0, 2.0, 3.0)]

    assert run(tx.fuse) == run(lambda f: f)


def test_a_change_to_a_list_argument_reaches_the_caller():
    @tx.fuse
    def update(values):
        values[0] = values[0] * 2 + 1

    values = [tx.ones(1)]
    update(values)
    update(values)
    assert values[0].tolist() == [7]


def test_the_sign_of_a_numpy_zero_is_in_the_signature():
    fused = tx.fuse(lambda x, zero: 1 / (x * zero))
    assert [fused(tx.ones(()), np.float32(z)).item() for z in (0.0, -0.0)] == [np.inf, -np.inf]


def test_what_cannot_be_traced_runs_plainly():
    class Double(tx.autograd.Function):
        forward = staticmethod(lambda _, x: x * 2)
        backward = staticmethod(lambda _, g: g * 5)

    (x,), sparse = operands("float64", (3,)), tx.eye(3, layout=tx.sparse)
    for f in (
        lambda x: tx.grad(lambda y: (y * x).sin().sum())(x * 2),
        lambda x: Double.apply(x + 1) * x,
        lambda x: (x * 2).mean_(0) + x,
        lambda x: sparse @ (x * 2 + 1),
        lambda x: x * np.arange(3.0) + float(tx.Generator(1).split()[0].state[0]),
    ):
        check(f, x)
        check_gradients(f, x)
    assert tx.fuse(lambda x, array: x * array + 1)(tx.ones(1), np.ones(1)).tolist() == [2]
    assert tx.fuse(lambda x: SimpleNamespace(y=x * 2 + 1))(tx.ones(1)).y.tolist() == [3]


def test_a_training_step_inside_runs_every_time():
    w, state = tx.ones(1, requires_grad=True), SimpleNamespace()
    optimizer = tx.optim.SGD([w], lr=1)

    @tx.fuse
    def step(x):
        optimizer.zero_grad()
        (w * x + 1).sum().backward()
        optimizer.step()

    @tx.fuse
    def remember(x):
        state.last = x * 2 + 1

    for value in (1.0, 2.0, 3.0):
        step(tx.tensor([value]))
        remember(tx.tensor([value]))
    assert (w.tolist(), state.last.tolist()) == ([-5], [7])


READS = [bool, float, np.asarray, np.from_dlpack, memoryview, tx.meanall, tx.Tensor.tolist]


@pytest.mark.parametrize("read", [*READS, lambda x: range(x.astype("int8"))])
def test_asking_for_a_value_is_an_error(read):
    with pytest.raises(RuntimeError, match=r"fuse: .*branch.*where"):
        tx.fuse(lambda x: read((x * 2).sum()))(tx.ones(3))
    assert (tx.ones(1) * 2).tolist() == [2]


def test_a_traced_tensor_looks_like_the_real_one(capsys):
    def f(x):
        print(repr(x * 2), isinstance(x, tx.Tensor), x.device, tx.result_type(x, 1j))
        kept.put(x)

    kept = SimpleQueue()
    tx.fuse(f)(tx.ones(2))
    expected = "tensor(<traced>, shape=(2,), dtype=float32) True cpu complex64"
    assert capsys.readouterr().out.splitlines()[0] == expected
    with pytest.raises(RuntimeError, match="traced"):
        kept.get() + 1


def test_errors_are_the_plain_function_s():
    with pytest.raises(ValueError, match=r"add: the shapes \(2,\) and \(3,\)"):
        tx.fuse(lambda a, b: a * 2 + b)(tx.ones(2), tx.ones(3))
    with pytest.raises(TypeError, match="fuse: expected a function"):
        tx.fuse(3)
    divide = tx.fuse(lambda a, b: (a + 1) // (b * 2))
    assert divide(tx.tensor([7]), tx.tensor([2])).tolist() == [2]
    with pytest.raises(ZeroDivisionError):
        divide(tx.tensor([7]), tx.tensor([0]))
    leaf = tx.ones(2, requires_grad=True)
    x = leaf * 1
    y = tx.fuse(lambda x: x * x + 1)(x)
    x += 1
    with pytest.raises(RuntimeError, match="changed in place"):
        y.sum().backward()


def test_other_threads_are_not_traced():
    def f(x):
        return x * 2 + pool.submit(lambda: (tx.ones(3) * 2).sum().item()).result()

    with ThreadPoolExecutor(4) as pool:
        assert tx.fuse(f)(tx.ones(1)).tolist() == [8]
        fused = tx.fuse(lambda x: (x * 2 + 1).sum())
        sizes = [n % 90 * 1000 for n in range(300)]
        assert list(pool.map(lambda n: fused(tx.ones(n)).item(), sizes)) == [3 * n for n in sizes]


def test_a_traced_tensor_that_a_cache_kept_says_what_it_is():
    table, x = functools.cache(lambda: tx.ones(3) * 2), tx.ones(3)
    with pytest.raises(RuntimeError, match="a traced tensor has no values"):
        tx.fuse(lambda a: a * table() + 1)(x)
