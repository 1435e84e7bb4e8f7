"""Small updates to a 16-bit parameter add up, and writes between steps count."""

import copy
import pickle

import numpy as np
import pytest
from support import LAYOUTS, assert_close, assert_same, make, read, sample
from test_optim import FULL, OPTIONS, adamw, sgd

import tensorx as tx
from tensorx.optim import SGD, AdamW, clip_grad_norm_

pytestmark = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


def descend(x, optimizer, steps, gradient=1.0):
    for _ in range(steps):
        x.grad = tx.full(x.shape, gradient, dtype=x.dtype)
        optimizer.step()


def follow(kind, options, dtype, shape, layout, steps):
    """The oracle is the formula in float64. No single update reaches half a spacing."""
    start, g = sample(dtype, shape, (1.25, 1.75)), sample(dtype, shape, (0.5, 1), 1)
    lr = float(tx.finfo(dtype).eps) / (4 if kind is AdamW or "momentum" not in options else 24)
    x = make(start, layout).requires_grad_()
    optimizer, options = kind([x], lr, **options), dict(options)
    sign = -1 if options.pop("maximize", False) else 1
    exact, state, formula = start.astype(float), {}, sgd if kind is SGD else adamw
    x.grad = make(g, layout)
    for step in range(1, steps + 1):
        exact = formula(exact, sign * g.astype(float), state, step, lr, **options)
        optimizer.step()
    assert (read(x.detach()) != start).all()
    assert_close(x.detach(), exact, dtype, 0.51, scale=1.5)


@pytest.mark.each_device(share=0.3)
@pytest.mark.parametrize(("kind", "options"), OPTIONS)
def test_small_updates_add_up(kind, options, dtype):
    follow(kind, options, dtype, (5, 7), "contiguous", 20)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(), (3, 2731)])
@pytest.mark.parametrize(("kind", "options"), FULL)
def test_shapes_and_layouts(kind, options, shape, layout, dtype):
    follow(kind, options, dtype, shape, layout, 20)


def test_weight_decay_alone_adds_up(dtype):
    x = tx.ones(3, dtype=dtype, requires_grad=True)
    descend(x, AdamW([x], 1e-3, weight_decay=0.1), 300, gradient=0.0)
    assert_close(x.detach(), np.full(3, (1 - 1e-4) ** 300), dtype, 0.51)


@pytest.mark.each_device(share=0.5)
@pytest.mark.parametrize("kind", [SGD, AdamW])
def test_written_elements_start_afresh_and_others_go_on(kind, dtype):
    """With a gradient of 1, both methods subtract lr at each step."""
    lr = float(tx.finfo(dtype).eps) / 16
    x = tx.full(5, 1.5, dtype=dtype, requires_grad=True)
    optimizer = kind([x], lr, weight_decay=0)
    descend(x, optimizer, 6)
    assert x.tolist() == [1.5] * 5
    x.detach()[1:4] = tx.tensor([0.0, -1.5, np.nan])
    descend(x, optimizer, 1)
    assert x[1].item() == pytest.approx(-lr, rel=1e-3) and x[3].isnan()
    x.detach()[3] = 1.25
    descend(x, optimizer, 3)
    lower = 1.5 - 16 * lr
    assert x.tolist() == pytest.approx([lower, -4 * lr, -1.5, 1.25, lower], rel=1e-4)


def test_a_clamp_at_every_step_holds_its_limit_and_loses_nothing_inside(dtype):
    lr = float(tx.finfo(dtype).eps) / 16
    x = tx.tensor([1.0, 1.75], dtype=dtype, requires_grad=True)
    optimizer = SGD([x], lr)
    for gradient, steps in ((1.0, 64), (-1.0, 32)):
        for _ in range(steps):
            descend(x, optimizer, 1, gradient)
            x.detach().clip_(1, 2)
    assert x.tolist() == [1 + 32 * lr, 1.75 - 32 * lr]


def test_a_write_through_numpy_counts(dtype):
    x = tx.ones(2, dtype=dtype, requires_grad=True)
    optimizer = SGD([x], 2**-14)
    descend(x, optimizer, 1)
    x.detach().numpy()[:] = 0
    descend(x, optimizer, 1)
    assert x.tolist() == [-(2**-14)] * 2


@pytest.mark.parametrize("shape", [(), (9,)])
@pytest.mark.parametrize("route", ["pickle", "state then weights"])
@pytest.mark.parametrize(("kind", "options"), FULL)
def test_resuming_keeps_what_has_added_up(kind, options, route, shape, dtype):
    x = make(sample(dtype, shape, (1, 2))).requires_grad_()
    optimizer = kind([x], 1e-4, **options)
    descend(x, optimizer, 3)
    if route == "pickle":
        twin, resumed = pickle.loads(pickle.dumps((x, optimizer)))
    else:
        twin = tx.zeros(shape, dtype=dtype, requires_grad=True)
        resumed = kind([twin])
        resumed.load_state_dict(optimizer.state_dict())
        with tx.no_grad():
            twin.fill_(x)
    descend(x, optimizer, 30)
    descend(twin, resumed, 30)
    assert_same(twin.detach(), read(x.detach()))
    assert_same(resumed.state_dict()["master/0"], read(optimizer.state_dict()["master/0"]))


def test_a_state_moves_between_16_and_32_bits(dtype):
    narrow, wide = (tx.ones(2, dtype=d, requires_grad=True) for d in (dtype, "float32"))
    first, second = AdamW([narrow]), AdamW([wide])
    descend(narrow, first, 2)
    second.load_state_dict(first.state_dict())
    descend(wide, second, 1)
    assert "master/0" not in second.state_dict()
    first.load_state_dict(second.state_dict())
    descend(narrow, first, 1)
    assert first.state_dict()["step/0"].item() == 4


def test_a_wrong_master_copy_or_version_is_refused(dtype):
    x = tx.ones(2, dtype=dtype, requires_grad=True)
    optimizer = SGD([x])
    with pytest.raises(ValueError, match=r"'master/0' has the shape"):
        optimizer.load_state_dict(optimizer.state_dict() | {"master/0": tx.ones(3)})
    with pytest.raises(ValueError, match="format version 3"):
        copy.copy(optimizer).__setstate__(optimizer.__getstate__() | {"_version": 3})


@pytest.mark.parametrize(("size", "limit"), [(6e4, 1e-2), (1e-4, 1e-3)])
def test_clipping_beyond_the_range_of_the_dtype(size, limit, dtype):
    """The squares, the norm or the factor would overflow or vanish in float16."""
    x = tx.zeros(10_000, dtype=dtype, requires_grad=True)
    x.grad = tx.full(10_000, size, dtype=dtype)
    norm = 100 * x.grad[0].item()
    assert clip_grad_norm_(x, limit).item() == pytest.approx(norm, rel=1e-6)
    assert_close(x.grad, np.full(10_000, norm / 100 * limit / (norm + 1e-6)), dtype, 0.51)
