"""The optimizers, against PyTorch's formulas stated in NumPy."""

import copy
import pickle

import numpy as np
import pytest
from support import (
    COMPLEXES,
    FLOATS,
    LAYOUTS,
    assert_close,
    assert_same,
    make,
    read,
    sample,
    widened,
)

import tensorx as tx
from tensorx.optim import SGD, AdamW, clip_grad_norm_


def sgd(x, g, state, _step, lr, momentum=0, dampening=0, weight_decay=0, nesterov=False):
    g = g + weight_decay * x
    if momentum:
        state["v"] = momentum * state["v"] + (1 - dampening) * g if state else g
        g = g + momentum * state["v"] if nesterov else state["v"]
    return x - lr * g


def adamw(x, g, state, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01, amsgrad=False):
    state["m"] = betas[0] * state.get("m", 0) + (1 - betas[0]) * g
    state["v"] = betas[1] * state.get("v", 0) + (1 - betas[1]) * g * g
    state["top"] = np.maximum(state.get("top", 0), state["v"])
    root = np.sqrt(state["top" if amsgrad else "v"] / (1 - betas[1] ** step))
    return x * (1 - lr * weight_decay) - lr * state["m"] / (1 - betas[0] ** step) / (root + eps)


FULL = [
    (SGD, {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    (AdamW, {"betas": (0.8, 0.5), "eps": 0.1, "weight_decay": 0.3, "amsgrad": True}),
]
OPTIONS = [
    *FULL,
    (SGD, {}),
    (SGD, {"weight_decay": 0.1, "maximize": True}),
    (SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    (AdamW, {}),
    (AdamW, {"betas": (0, 0), "weight_decay": 0, "maximize": True}),
]


def reals(array):
    return widened(array).flatten().view(float)


def follow(kind, options, dtype, shape, layout="contiguous"):
    """Each step starts from the parameter or its master copy, but from the exact state."""
    x, state = make(sample(dtype, shape, (-1, 1)), layout).requires_grad_(), {}
    optimizer, options = kind([x], **options), dict(options)
    sign = -1 if options.pop("maximize", False) else 1
    for step in range(1, 5):
        g = sample(dtype, shape, (-1, 1), step)
        optimizer.lr, x.grad = 0.1 / step, make(g, layout)
        stored = optimizer.state_dict().get("master/0", x.detach())
        before, formula = reals(read(stored)), sgd if kind is SGD else adamw
        exact = formula(before, sign * reals(g), state, step, optimizer.lr, **options)
        optimizer.step()
        exact = (exact.view(complex) if dtype in COMPLEXES else exact).reshape(shape)
        assert_close(x.detach(), exact, dtype, 0.51 if "float16" in dtype else 2, scale=1.5)
        assert_same(x.grad, g)
    return optimizer


@pytest.mark.each_device(share=0.2)
@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES)
@pytest.mark.parametrize(("kind", "options"), OPTIONS)
def test_steps(kind, options, dtype):
    state = follow(kind, options, dtype, (5, 7)).state_dict()
    kept = {x.dtype.name for x in state.values() if x.shape == (5, 7)}
    assert kept <= {"float32" if "float16" in dtype else dtype}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(), (0, 3), (4096,), (3, 2731)])
@pytest.mark.parametrize(("kind", "options"), FULL)
def test_shapes_and_layouts(kind, options, shape, layout):
    follow(kind, options, "float32", shape, layout)


def test_a_parameter_leaves_its_neighbours_alone():
    whole = tx.zeros((2, 5))
    parts = [whole[0, 1:4].requires_grad_(), whole[1, ::2].requires_grad_()]
    (parts[0].sum() + 2 * parts[1].sum()).backward()
    SGD(parts, 1).step()
    assert whole.tolist() == [[0, -1, -1, -1, 0], [-2, 0, -2, 0, -2]]


def test_tied_and_unused_parameters_and_zero_grad():
    tied, unused = tx.ones(1, requires_grad=True), tx.ones(1, requires_grad=True)
    optimizer = SGD({"a": tied, "b": tied, "c": unused}, 0.25, weight_decay=1)
    tied.sum().backward()
    optimizer.step()
    assert (tied.item(), unused.item()) == (0.5, 1)
    optimizer.zero_grad(set_to_none=False)
    assert tied.grad.tolist() == [0] and unused.grad is None
    optimizer.zero_grad()
    assert tied.grad is None


@pytest.mark.parametrize("layout", ["contiguous", "stepped"])
def test_a_step_changes_a_saved_tensor(layout):
    x = make(np.ones(3), layout).requires_grad_()
    loss = (x * x).sum()
    loss.backward(retain_graph=True)
    AdamW([x]).step()
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def model(dtype="float32"):
    shapes = {"w": (3, 5), "late": (2,)}
    return {key: make(sample(dtype, shape)).requires_grad_() for key, shape in shapes.items()}


def train(params, optimizer, steps):
    for step in steps:
        with tx.scope():
            optimizer.zero_grad()
            sum(x.sin().real.sum() for x in list(params.values())[: 1 + (step > 3)]).backward()
            optimizer.step()


def through_file(suffix):
    def resume(params, optimizer, folder):
        tx.save(folder / f"state.{suffix}", optimizer.state_dict())
        params = copy.deepcopy(params)
        fresh = type(optimizer)(params)
        with tx.scope():
            fresh.load_state_dict(tx.load(folder / f"state.{suffix}"))
        return params, fresh

    return resume


def through_arrays(params, optimizer, _):
    params = copy.deepcopy(params)
    fresh = type(optimizer)(params)
    fresh.load_state_dict({k: read(x).copy("F") for k, x in optimizer.state_dict().items()})
    return params, fresh


ROUTES = {
    "safetensors": through_file("safetensors"),
    "npz": through_file("npz"),
    "arrays": through_arrays,
    "pickle 4": lambda *both: pickle.loads(pickle.dumps(both[:2], 4)),
    "pickle 5": lambda *both: pickle.loads(pickle.dumps(both[:2], 5)),
    "deepcopy": lambda *both: copy.deepcopy(both[:2]),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
@pytest.mark.parametrize(("kind", "options"), FULL)
def test_resuming_is_exact(kind, options, dtype, route, tmp_path):
    params = {key: (x.detach() / 9).requires_grad_() for key, x in model(dtype).items()}
    optimizer = kind(params, 0.1, **options)
    train(params, optimizer, range(3))
    twins, resumed = ROUTES[route](params, optimizer, tmp_path)
    train(params, optimizer, range(3, 6))
    train(twins, resumed, range(3, 6))
    found, expected = resumed.state_dict() | twins, optimizer.state_dict() | params
    assert found.keys() == expected.keys()
    for key, x in expected.items():
        assert_same(found[key].detach(), read(x.detach()))


# Stored checkpoints hold these keys, so this table never changes.
VERSION_1 = {
    SGD: {
        "SGD/version": 1,
        "step/w": 1,
        "setting/lr": 0.5,
        "setting/momentum": 0.5,
        "setting/dampening": 0.25,
        "setting/weight_decay": 0.0,
        "setting/nesterov": 0.0,
        "setting/maximize": 1.0,
        "momentum/w": [2.0, -4.0],
    },
    AdamW: {
        "AdamW/version": 1,
        "step/w": 1,
        "setting/lr": 0.75,
        "setting/betas": [0.5, 0.0],
        "setting/eps": 0.0,
        "setting/weight_decay": 1.0,
        "setting/amsgrad": 1.0,
        "setting/maximize": 0.0,
        "exp_avg/w": [2.0, -4.0],
        "exp_avg_sq/w": [9.0, 9.0],
        "max_exp_avg_sq/w": [16.0, 1.0],
    },
}


@pytest.mark.parametrize(("kind", "expected"), [(SGD, [1.25, 2.75]), (AdamW, [-0.25, 0.75])])
def test_the_first_state_format_stays_readable(kind, expected):
    x = tx.ones(2, requires_grad=True)
    optimizer = kind({"w": x})
    optimizer.load_state_dict(VERSION_1[kind])
    state, version = optimizer.state_dict(), {f"{kind.__name__}/version": 2}
    x.grad = tx.full(2, 2.0)
    optimizer.step()
    assert x.tolist() == expected
    assert {key: value.tolist() for key, value in state.items()} == VERSION_1[kind] | version
    assert (state["step/w"].dtype, state["setting/lr"].dtype) == (tx.int64, tx.float64)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"AdamW/version": 3}, "version 3"),
        ({"AdamW/version": 0}, "version 0"),
        ({"AdamW/version": None, "SGD/version": 1}, "missing"),
        ({"step/w": None}, "missing"),
        ({"exp_avg_sq/w": None}, "missing"),
        ({"step/other": 0}, "no parameter"),
        ({"step/w": -1}, "-1 steps"),
        ({"exp_avg/w": [1.0]}, "shape"),
        ({"setting/betas": [0.5, 1.0]}, "beta"),
        ({"setting/lr": float("nan")}, "lr"),
    ],
)
def test_a_wrong_state_changes_nothing(changes, words):
    optimizer = AdamW({"w": tx.ones(2, requires_grad=True)})
    before = {key: x.tolist() for key, x in optimizer.state_dict().items()}
    state = {key: x for key, x in (VERSION_1[AdamW] | changes).items() if x is not None}
    with pytest.raises(ValueError, match=words):
        optimizer.load_state_dict(state)
    assert {key: x.tolist() for key, x in optimizer.state_dict().items()} == before


@pytest.mark.parametrize(
    ("error", "words", "misuse"),
    [
        (TypeError, "iterable", SGD),
        (ValueError, "no parameters", lambda _: SGD([])),
        (TypeError, "not a tensor", lambda x: SGD([{"params": [x], "lr": 0.1}])),
        (TypeError, "int64", lambda _: SGD([tx.arange(2)])),
        (ValueError, "result of other", lambda x: SGD([x * 0.1])),
        (ValueError, "lr", lambda x: SGD([x], -1)),
        (TypeError, "lr", lambda x: SGD([x], "1")),
        (ValueError, "nesterov", lambda x: SGD([x], nesterov=True)),
        (ValueError, "pair", lambda x: AdamW([x], betas=0.9)),
        (ValueError, "max_norm", lambda x: clip_grad_norm_(x, -1)),
    ],
)
def test_misuse(error, words, misuse):
    with pytest.raises(error, match=words):
        misuse(tx.ones(2, requires_grad=True))


@pytest.mark.parametrize("fault", ["released", "no longer fits"])
def test_a_refused_step_changes_no_parameter(fault):
    params = model()
    optimizer = AdamW(params)
    train(params, optimizer, [4])
    before, late = read(params["w"].detach()).copy(), params["late"]
    if fault == "released":
        late.grad.close()
    else:
        tx.no_grad(late.mean_)(0).sum().backward()
    with pytest.raises((RuntimeError, ValueError), match=fault):
        optimizer.step()
    assert_same(params["w"].detach(), before)


@pytest.mark.each_device(share=0.15)
@pytest.mark.parametrize("dtype", [*FLOATS, "complex64"])
@pytest.mark.parametrize(("p", "limit"), [(2, 1.5), (2, 1e9), (1, 3), (np.inf, 2)])
def test_clipping(p, limit, dtype):
    """The norm is beyond float16's range."""
    arrays = [sample(dtype, shape, (-6e4, 6e4), 1) for shape in [(3, 4), ()]]
    params = [make(array).requires_grad_() for array in [*arrays, arrays[0]]]
    params[0].grad, params[1].grad = map(make, arrays)
    norm = np.linalg.norm(np.concatenate([widened(array).flatten() for array in arrays]), p)
    found = clip_grad_norm_(iter([*params, params[0]]), limit, p)
    assert_close(found, norm, "float64" if dtype == "float64" else "float32", 2)
    for x, array in zip(params, arrays, strict=False):
        assert_close(x.grad, widened(array) * min(limit / (norm + 1e-6), 1), dtype, 2)


def test_clipping_without_a_finite_norm():
    x = tx.ones(2, requires_grad=True)
    assert clip_grad_norm_(x, 1).item() == 0
    x.grad = tx.tensor([1, np.inf])
    with pytest.raises(RuntimeError, match="is inf"):
        clip_grad_norm_(x, 1, error_if_nonfinite=True)
    assert x.grad.tolist() == [1, np.inf] and clip_grad_norm_(x, 1).item() == np.inf
