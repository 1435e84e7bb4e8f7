"""`jit` follows the Python state that a function reads, and refuses a change to it."""

import functools
import gc
import importlib
import itertools
import queue
import random
import subprocess
import sys
import threading
import time
import types
import weakref

import numpy as np
import pytest

import tensorx as tx
from tensorx import nn
from tensorx._compile.inputs import Inputs
from tensorx._compile.restoring import as_found

SCALE = 2.0


class Model:
    rate = 1.0

    def __init__(self):
        self.weight, self.layers, self.scale, self.unused = tx.ones(3), [tx.ones(3)], 1.0, 0

    @property
    def factor(self):
        return self.scale * self.rate * SCALE

    def forward(self, x):
        return sum(self.layers, x * self.weight) * self.factor

    jitted = tx.jit(forward)


CHANGES = {
    "in place": lambda m, _: m.weight.add_(1),
    "rebound": lambda m, _: setattr(m, "weight", tx.arange(3.0)),
    "appended": lambda m, _: m.layers.append(tx.ones(3)),
    "number": lambda m, _: setattr(m, "scale", 3.0),
    "shadowed": lambda m, _: setattr(m, "rate", 3.0),
    "class": lambda _, patch: patch.setattr(Model, "rate", 3.0),
    "global": lambda _, patch: patch.setitem(globals(), "SCALE", 5.0),
    "method": lambda _, patch: patch.setattr(Model, "factor", 7.0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_what_it_reads_is_noticed(change, monkeypatch):
    model, x = Model(), tx.ones(3)
    ways = [model.jitted, tx.jit(model.forward), tx.jit(lambda x: model.forward(x))]
    ways += [tx.jit(functools.partial(Model.forward, model))]
    before = [f(x).tolist() for f in ways]
    CHANGES[change](model, monkeypatch)
    assert [f(x).tolist() for f in ways] == [model.forward(x).tolist()] * len(ways) != before


def test_what_it_does_not_read_costs_no_trace():
    model = Model()
    f = tx.jit(model.forward)
    for model.unused in range(3):
        model.weight = tx.ones(3) * model.unused
        f(tx.ones(3))
    assert f._traces == 1


def test_an_array_that_it_closes_over_is_followed():
    array = np.ones(3, "float32")
    f = tx.jit(lambda x: x * np.cumsum(array))
    f(tx.ones(3))
    array[0] = 5
    assert f(tx.ones(3)).tolist() == [5, 6, 7]


def test_a_tensor_or_generator_that_it_cannot_follow_is_refused():
    hidden = iter([tx.ones(3)] * 9).__next__, iter([tx.Generator(3)] * 9).__next__
    with pytest.raises(RuntimeError, match=r"(?s)tensor .* pass it .*test_jit_inputs.py, line \d+"):
        tx.jit(lambda x: x + hidden[0]())(tx.ones(3))
    with pytest.raises(RuntimeError, match=r"generator .* pass it"):
        tx.jit(lambda: tx.random.normal(hidden[1](), 3)[0])()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_change_to_python_s_state_is_refused_and_undone(threads, monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: threads)
    weight, state, log = tx.ones(3), types.SimpleNamespace(t=0), []
    params = {"w": weight}

    def count(x):
        state.t += 1

    def rebind(x):
        nonlocal weight
        weight = weight - x

    cases = {"state.t": count, "weight": rebind, "log": lambda x: log.append(x * 2)}
    cases |= {
        "params": lambda x: params.update(w=x * 2),
        # Another thread could have stored x itself, but not what the trace computed.
        "state": lambda x: setattr(state, "y", x if threads == 1 else -x),
    }
    for name, f in cases.items():
        with pytest.raises(RuntimeError, match=f"changes {name}"):
            tx.jit(f)(tx.ones(3))
    assert (vars(state), log, weight.tolist()) == ({"t": 0}, [], [1, 1, 1])
    assert params["w"] is weight
    with pytest.raises(RuntimeError, match="changes"):
        tx.jit(lambda items: items.append(1.0))([2.0])


class Meanwhile(threading.Thread):
    """Does some work when the function under test lets it, which waits until it is done."""

    def __init__(self, work):
        super().__init__(daemon=True)
        go, done = queue.SimpleQueue(), queue.SimpleQueue()
        self.run = lambda: (go.get(), work(), done.put(None))
        self.let = lambda: done.qsize() or (go.put(None), done.put(done.get(timeout=60)))
        self.start()


@pytest.mark.parametrize("loops", [False, True])
def test_what_another_thread_writes_during_a_trace_is_kept(loops):
    batch, weight = tx.ones(3), tx.ones(3)
    waiting, table, state = [1, 2], {"a": 1, "b": 2, "w": weight}, types.SimpleNamespace(k=2)

    def work():
        waiting.pop(0), waiting.append(batch), table.pop("a"), table.update(b=3, c=batch)
        state.new = 4

    let = Meanwhile(work).let

    def body(x, _):
        let()
        table["w"] = x * state.k
        waiting.append(x * 2)
        return x, None

    with pytest.raises(RuntimeError, match=r"changes (table|waiting|state)"):
        tx.jit(lambda x: tx.scan(body, x, length=3) if loops else body(x, None))(tx.ones(3))
    assert (waiting[0], len(waiting), vars(state)) == (2, 2, {"k": 2, "new": 4})
    assert (list(table), table["b"]) == (["b", "w", "c"], 3)
    assert waiting[1] is table["c"] is batch and table["w"] is weight


def test_a_list_that_the_function_made_is_its_own_whatever_threads_run(monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 2)

    def f(x):
        steps = []
        total = tx.scan(lambda y, _: (steps.append(1) or y + 1, None), x, length=3)[0]
        return total * len(steps)

    assert tx.jit(f)(tx.ones(1)).tolist() == f(tx.ones(1)).tolist() == [12]


@pytest.mark.parametrize(
    "make, advance",
    [
        (lambda: random.Random(0), lambda source: source.random()),
        (lambda: np.random.default_rng(0), lambda source: source.random()),
        (set, lambda seen: seen.add(len(seen)) or len(seen)),
        (lambda: np.zeros(1), lambda count: float(np.add(count, 1, out=count)[0])),
    ],
)
def test_a_loop_whose_change_cannot_be_undone_is_refused(make, advance):
    def f(x):
        state = make()
        return tx.scan(lambda y, _: (y + advance(state), None), x, length=3)[0]

    with pytest.raises(RuntimeError, match=r"a loop or a branch changes .*state"):
        tx.jit(f)(tx.ones(1))


@pytest.mark.parametrize(
    "reader",
    [
        lambda items: lambda: next(items),
        lambda items: lambda: sum(itertools.islice(items, 1)),
        lambda items: items.__next__,
    ],
)
def test_an_iterator_unrolls_a_scan_and_is_refused_in_a_branch(reader):
    def loop(x):
        take = reader(iter(range(1, 9)))
        return tx.scan(lambda y, _: (y + take(), None), x, length=3)[0]

    def branch(x):
        take = reader(iter(range(1, 9)))
        return tx.cond(x > 0, lambda: x + take(), lambda: x - take())

    assert tx.jit(loop)(tx.ones(1)).tolist() == [7]
    with pytest.raises(RuntimeError, match="uses the iterator"):
        tx.jit(branch)(tx.ones(1))


def test_what_another_thread_writes_during_a_gradient_is_kept():
    scales, table = [2.0], {"a": 1.0, "gone": 0}
    inputs = Inputs(lambda: (scales, table))
    scales.append(3.0), table.update(a=5.0, b=6.0), table.pop("gone")
    with as_found(inputs.guards, inputs.values):
        assert (scales, list(table.items())) == ([2.0], [("a", 1.0), ("gone", 0)])
        Meanwhile(lambda: (scales.append(4.0), table.update(a=7.0, c=8.0))).let()
    assert (scales, table) == ([2.0, 3.0, 4.0], {"a": 7.0, "b": 6.0, "c": 8.0})


def test_a_second_trace_that_differs_is_refused():
    count = iter(range(1, 9)).__next__
    for f in (lambda x: x + np.full(3, time.perf_counter()), lambda x: x * count()):
        with pytest.raises(RuntimeError, match="traced again"):
            tx.jit(f)(tx.ones(3))


def hidden_reads(box):
    class Scaled(tx.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * box.k)

    class Made:
        def __init__(self, x):
            self.x = x * box.k

    class Operator:
        def __matmul__(self, x):
            return x * box.k

    class Layers(list):
        def __call__(self, x):
            return x * self.box.k

    layers, operator, table, weak = Layers(), Operator(), {"box": box}, weakref.ref(box)
    layers.box = box
    cached, dispatched = (
        f(lambda x: x * box.k) for f in (functools.lru_cache(0), functools.singledispatch)
    )
    get, name = table.get, "k"
    return [
        Scaled.apply,
        lambda x: Made(x).x,
        lambda x: operator @ x,
        layers,
        lambda x: x * cached(1),
        lambda x: dispatched(x),
        lambda x: x * get("box").k,
        lambda x: x * getattr(box, name),
        lambda x: x * weak().k,
    ]


@pytest.mark.parametrize("place", range(9))
def test_what_it_reads_by_way_of_other_code_is_noticed(place):
    box = Model()
    box.k = 2.0
    f = tx.jit(hidden_reads(box)[place])
    assert f(tx.ones(1)) == 2
    box.k = 5.0
    assert f(tx.ones(1)) == 5


def test_a_coin_that_python_flips_is_refused():
    for flip in (lambda: random.random() < 2, lambda: np.random.rand() < 2):
        with pytest.raises(RuntimeError, match="random state"):
            tx.jit(lambda x, flip=flip: x * 2 if flip() else x)(tx.ones(1))


def test_a_counter_called_step_and_a_new_object_cost_no_trace():
    class Trainer:
        def __init__(self):
            self.w, self.step = tx.ones(3, requires_grad=True), 0
            self.optimizer = tx.optim.SGD([self.w], 0.1)

        @tx.jit
        def learn(self, decay, eps):
            self.optimizer.zero_grad()
            nn.layer_norm(
                self.w.detach().mul_(decay).clip(-eps, 9) * self.w, eps=eps
            ).sum().backward()
            self.optimizer.step()

    for _ in range(3):
        trainer = Trainer()
        for trainer.step in range(4):
            trainer.learn(0.9 - trainer.step / 64, 0.001)
    kept = weakref.ref(trainer)
    del trainer
    gc.collect()
    assert (Trainer.learn._traces, kept()) == (2, None)


def test_a_package_is_installed_in_any_folder_that_has_its_metadata(tmp_path, monkeypatch):
    code = "calls = []\ndef scale():\n    calls.append(1)\n    return 3.0\n"
    (tmp_path / "vendored").mkdir()
    (tmp_path / "vendored-1.0.dist-info").mkdir()
    (tmp_path / "vendored" / "__init__.py").write_text(code)
    (tmp_path / "beside.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    theirs, ours = (importlib.import_module(name).scale for name in ("vendored", "beside"))
    try:
        assert tx.jit(lambda x: x * theirs())(tx.ones(2)).tolist() == [3, 3]
        with pytest.raises(RuntimeError, match="changes calls"):
            tx.jit(lambda x: x * ours())(tx.ones(2))
    finally:
        del sys.modules["vendored"], sys.modules["beside"]


def test_a_script_is_searched_when_an_installed_launcher_runs_it(tmp_path):
    script = (
        "import tensorx as tx; f = tx.jit(lambda x: x * scale)\n"
        "for scale in (2, 3): print(f(tx.ones(())).item())"
    )
    launcher = tmp_path / "site-packages" / "launcher.py"
    launcher.parent.mkdir()
    launcher.write_text(f"exec({script!r}, {{'__name__': '__main__'}})")
    done = subprocess.run([sys.executable, launcher], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["2.0", "3.0"]
