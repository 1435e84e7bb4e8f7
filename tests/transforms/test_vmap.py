"""What is particular to vmap. test_primitives.py holds each operation against a loop."""

import threading
from collections import namedtuple

import numpy as np
import pytest
from support import make, peak_bytes, read, sample

import tensorx as tx

pytestmark = pytest.mark.each_device(share=0.3)
Pair = namedtuple("Pair", "first second")


def doubles(*shape, seed=0):
    return make(sample("float64", shape, (-2, 2), seed))


def assert_close(found, expected):
    np.testing.assert_allclose(read(found.detach()), read(expected.detach()), 1e-11, 1e-12)


def test_axes_may_be_trees_and_keywords_are_mapped():
    a, b, c = doubles(3, 2), doubles(2, 3, seed=1), doubles(2, seed=2)

    def f(tree, label, *, scale):
        assert label == "text"
        return Pair(tree["a"] * tree["rest"][0] * scale, {"same": tree["rest"][1]})

    axes = ({"a": 0, "rest": [1, None]}, None)
    mapped = tx.vmap(f, axes, Pair(-1, None))
    found = mapped({"a": a, "rest": [b, c]}, "text", scale=a[:, 0])
    assert_close(found.first, a.T * b * a[:, 0])
    assert found.second["same"] is c


def test_a_result_that_is_the_same_for_all_is_repeated_in_memory_of_its_own():
    x, w = doubles(3, 2), doubles(2)
    before = x.copy()
    same, again, shared, number = tx.vmap(lambda row: (row, row, w, 2.0))(x)
    same += 1
    shared[0] = 0
    assert_close(x, before)
    assert_close(again, before)
    assert_close(shared[1], w)
    assert number.tolist() == [2, 2, 2]


def test_names_follow_the_examples():
    x = doubles(2, 3).with_names("feature", "batch")
    found = tx.vmap(lambda row: row * row.sum("feature"), "batch", 1)(x)
    assert found.names == ("feature", None)
    assert_close(found, x * x.sum(0))


def test_no_examples_and_a_size_alone():
    w = doubles(4, 2).requires_grad_()
    y = tx.vmap(lambda row: tx.softmax(row @ w).sort().cumsum())(doubles(0, 4))
    y.sum().backward()
    assert (y.shape, w.grad.tolist()) == ((0, 2), [[0, 0]] * 4)
    assert tx.vmap(lambda: tx.ones(2), axis_size=3)().shape == (3, 2)


def test_what_the_function_makes_can_be_changed_in_place_through_any_view():
    def f(row):
        out = tx.ones((2, 3), dtype="float64")
        column = out[:, 1]
        out[0, 1:] = row
        column *= row
        out[1, 0] = 5
        return out

    x = doubles(4, 2)
    assert_close(tx.vmap(f)(x), tx.stack([f(row) for row in x]))


def test_a_write_to_a_mapped_argument_reaches_it():
    x = doubles(4, 3)
    expected = x + x.flip(0)
    tx.vmap(lambda a, b: a.add_(b))(x, x.flip(0))
    assert_close(x, expected)


@pytest.mark.parametrize(
    "write",
    [
        lambda total, row: total.add_(row),
        lambda total, row: total.add_(1),
        lambda total, row: total.__setitem__(0, 1.0),
        lambda total, row: total[1:].fill_(row[0]),
        lambda total, row: total.scatter_(0, [0], row),
        lambda total, row: total.mean_(),
    ],
)
def test_a_write_to_an_outer_tensor_is_refused_and_changes_nothing(write):
    total, x = tx.zeros(2, dtype="float64"), doubles(3, 2)
    with pytest.raises(RuntimeError, match="argument 0 at 'sum', which is not mapped"):
        tx.vmap(lambda tree, row: write(tree["sum"], row), (None, 0))({"sum": total}, x)
    with pytest.raises(RuntimeError, match="from outside the function"):
        tx.vmap(lambda row: write(total, row))(x)
    assert total.tolist() == [0, 0]


@pytest.mark.cpu_only
def test_a_write_to_a_numpy_array_is_refused():
    array = np.zeros(2)
    with pytest.raises(RuntimeError, match="from outside"):
        tx.vmap(lambda row: tx.asarray(array).add_(row))(doubles(3, 2))


def test_backward_inside_cannot_fill_an_outer_grad():
    w = doubles(2).requires_grad_()
    with pytest.raises(RuntimeError, match="vmap: backward would write"):
        tx.vmap(lambda row: (row * w).sum().backward())(doubles(3, 2))
    assert w.grad is None


def test_a_row_at_a_batched_index_cannot_be_changed_unseen():
    def f(x, i):
        x = x.copy()
        x[i][0] = 1

    with pytest.raises(ValueError, match="cannot reach x"):
        tx.vmap(f)(doubles(2, 3, 3), tx.tensor([0, 1]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: tx.vmap(tx.add)(x, x.T), ValueError, "argument 0 has 3, argument 1 has 2"),
        (lambda x: tx.vmap(len)({"a": x, "b": x.T}), ValueError, "argument 0 at 'b' has 2"),
        (lambda x: tx.vmap(tx.sin, axis_size=5)(x), ValueError, "axis_size has 5"),
        (lambda x: tx.vmap(tx.add)(x, 2.0), ValueError, "in argument 1"),
        (lambda x: tx.vmap(tx.add, (0,))(x, x), ValueError, "1 entries, for 2"),
        (lambda x: tx.vmap(tx.sin, ([0],))(x), ValueError, "in_axes does not fit"),
        (lambda x: tx.vmap(tx.sin, None)(x), ValueError, "no argument is mapped"),
        (lambda x: tx.vmap(tx.sin, 0, None)(x), ValueError, "differs by example"),
        (lambda x: tx.vmap(tx.sin, 0, 2)(x), ValueError, "out of range"),
        (lambda x: tx.vmap(lambda r: r if r[0] > 0 else -r)(x), RuntimeError, "tensorx.where"),
        (lambda x: tx.vmap(lambda r: r.tolist())(x), RuntimeError, "each example"),
        (lambda x: tx.vmap(np.asarray)(x), RuntimeError, "each example"),
        (lambda x: tx.vmap(lambda r: r[r > 0])(x), RuntimeError, "depends on values"),
        (lambda x: tx.vmap(lambda i: x[i])(tx.tensor([0, 3])), IndexError, "3 is out of range"),
        (lambda x: tx.vmap(lambda i: 1 // i)(tx.tensor([1, 0])), ZeroDivisionError, "zero"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(doubles(3, 2))


def test_a_tensor_that_outlives_its_vmap_is_refused():
    kept = []
    tx.vmap(lambda row: kept.append(row * 2))(doubles(3, 2))
    assert "<batched>" in repr(kept[0])
    with pytest.raises(RuntimeError, match="after its vmap"):
        kept[0] + 1


def test_draws_differ_by_example_but_not_those_of_a_generator():
    draws = [
        lambda x: tx.randn(x.shape),
        lambda x: tx.randint(1 << 40, (40,)),
        lambda x: tx.randperm(40),
        lambda x: x.dropout(),
        lambda x: tx.ones(40).dropout(),
        lambda x: tx.empty(40).bernoulli_(),
    ]
    for draw in draws:
        rows = tx.vmap(tx.vmap(draw))(tx.ones((2, 3, 40))).reshape(6, 40)
        assert len({tuple(row) for row in rows.tolist()}) == 6
    rows = tx.vmap(lambda x: tx.random.normal(tx.Generator(0), 4)[0])(tx.ones(2))
    assert rows.tolist() == [tx.random.normal(tx.Generator(0), 4)[0].tolist()] * 2


@pytest.mark.parametrize("wrap", [lambda f: f, tx.checkpoint])
def test_the_gradient_of_dropout_has_each_examples_mask(wrap):
    x = tx.ones((4, 30), requires_grad=True)
    y = tx.vmap(wrap(tx.nn.dropout))(x)
    y.sum().backward()
    assert x.grad.tolist() == y.tolist()


def test_a_change_after_the_vmap_to_what_it_saved_is_noticed():
    for change in range(2):
        x, w = doubles(3, 2), doubles(2).requires_grad_()
        y = tx.vmap(lambda row, w=w: (row * w).exp())(x)
        (x, y.detach())[change].mul_(2)
        with pytest.raises(RuntimeError, match="changed in place"):
            y.sum().backward()


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "layer",
    [
        lambda w, x: x @ w.T,
        lambda w, x: w @ x,
        lambda w, x: tx.nn.linear(x, w),
        lambda w, x: tx.einsum("ij,j->i", w, x),
        lambda w, x: w[x.argmax()] * x,
        lambda w, x: tx.linalg.solve(w + tx.eye(128), x),
        lambda w, x: tx.nn.conv2d(x[:, None, None], w[..., None, None]),
    ],
)
def test_a_shared_weight_gets_no_gradient_for_each_example(layer):
    """The weight's gradient comes from one product or scatter, and no sum over the examples."""
    w, x = tx.ones((128, 128), requires_grad=True), tx.ones((2000, 128))
    y = tx.vmap(layer, (None, 0))(w, x).sum()
    assert peak_bytes(y.backward) < 20 * x.nbytes < 2000 * w.nbytes


def test_a_function_follows_from_its_methods_or_has_a_rule():
    class Cube(tx.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, g):
            return g * 3 * ctx.saved_tensors[0] ** 2

    class Sine(Cube):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return make(np.sin(read(x.detach())))

        @staticmethod
        def backward(ctx, g):
            return g * ctx.saved_tensors[0].cos()

        @staticmethod
        def vmap(info, in_dims, x):
            assert (info.batch_size, in_dims) == (len(x), (0,))
            return Sine.apply(x.T), -1

    x = doubles(3, 2)
    assert_close(tx.vmap(tx.grad(lambda r: Cube.apply(r).sum()))(x), 3 * x**2)
    assert_close(tx.vmap(tx.grad(lambda r: Sine.apply(r).sum()))(x), x.cos())
    assert_close(tx.grad(lambda x: tx.vmap(Sine.apply)(x).sum())(x), x.cos())


@pytest.mark.cpu_only
def test_another_thread_is_not_under_this_ones_vmap():
    total = tx.zeros(2)

    def f(row):
        worker = threading.Thread(target=lambda: total.add_(tx.rand(2) + 1))
        worker.start()
        worker.join()
        return row

    tx.vmap(f)(doubles(3, 2))
    assert min(total.tolist()) >= 1


@pytest.mark.cpu_only
def test_the_limits_on_levels_and_dimensions():
    def nested(levels, ndim):
        f = tx.sin
        for _ in range(levels):
            f = tx.vmap(f)
        return f(tx.ones((1,) * ndim))

    assert nested(16, 32).shape == (1,) * 32
    with pytest.raises(ValueError, match="at most 16"):
        nested(17, 17)
    with pytest.raises(ValueError, match="at most 32 dimensions"):
        tx.vmap(lambda x: x[None].sin())(tx.ones((1,) * 32))


def test_dicts_of_axes_match_by_key_and_lists_serve_for_tuples():
    a = doubles(2, 2)
    axes = {"b": 1, "c": None, "a": 0}
    found = tx.vmap(lambda tree: tree, (axes,), {**axes, "a": 1})({"a": a, "b": a, "c": a})
    assert_close(found["a"], a.T)
    assert_close(found["b"], a)
    assert_close(tx.vmap(lambda row: (row, row), 0, [0, 1])(a)[1], a.T)


@pytest.mark.parametrize("wrap", [tx.fuse, tx.checkpoint])
def test_a_graph_from_outside_takes_batched_gradients(wrap):
    x = doubles(3)
    found = tx.jacrev(wrap(lambda x: x.sin() * x + 1))(x)
    assert_close(found, tx.eye(3) * (x.cos() * x + x.sin()))


def test_a_checkpoint_around_a_vmap():
    x, w = doubles(3, 2), doubles(2)
    loss = tx.checkpoint(lambda w: tx.vmap(lambda row: (row * w).sin())(x).sum())
    assert_close(tx.grad(loss)(w), ((x * w).cos() * x).sum(0))


def test_each_example_clips_its_own_gradient():
    def clipped(row):
        w = tx.ones(2, dtype="float64", requires_grad=True)
        (w * row).sum().backward()
        tx.optim.clip_grad_norm_([w], 1.0, error_if_nonfinite=True)
        assert f"{w.grad[0]:.2f}"
        return w.grad

    x = make(np.array([[3.0, 4.0], [0.3, 0.4]]))
    assert_close(tx.vmap(clipped)(x), tx.stack([clipped(row) for row in x]))


def transformer(weights, tokens):
    embedded, qkv, scale, head = weights
    x = tx.nn.embedding(tokens[:-1], embedded)
    q, k, v = (tx.nn.layer_norm(x, scale) @ qkv).reshape(len(x), 3, 2, -1).permute(1, 2, 0, 3)
    seen = tx.nn.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + tx.nn.gelu(seen.transpose(0, 1).reshape(x.shape))
    return tx.nn.cross_entropy(tx.nn.linear(x, head), tokens[1:])


def convolutional(weights, tokens):
    embedded, qkv, scale, head = weights
    image = embedded[tokens[:12]].reshape(2, 12, 16)
    x = tx.nn.conv2d(image, qkv[:4, :18].reshape(4, 2, 3, 3), scale[:4], padding=1).relu()
    x = tx.nn.avg_pool2d(tx.nn.max_pool2d(x, 2), 2).flatten()
    return tx.nn.cross_entropy(head @ x[:32], tokens[0])


@pytest.mark.parametrize("model", [transformer, convolutional])
@pytest.mark.parametrize("ensemble", [False, True])
def test_the_gradients_of_whole_models_in_float32(model, ensemble):
    shapes = [(50, 32), (32, 96), (32,), (50, 32)]
    members = [
        [make(sample("float32", shape, (-0.5, 0.5), 9 * i + j)) for j, shape in enumerate(shapes)]
        for i in range(3 if ensemble else 1)
    ]
    weights = tx.tree.map(lambda *each: tx.stack(each), *members) if ensemble else members[0]
    tokens, axes = make(sample("int64", (3, 38), (0, 49))), (0 if ensemble else None, 0)
    looped = [tx.grad(model)(members[i * ensemble], row) for i, row in enumerate(tokens)]
    expected = tx.tree.map(lambda *each: tx.stack(each), *looped)
    for_each = tx.vmap(tx.grad(model), axes)(weights, tokens)
    of_sum = tx.grad(lambda weights: tx.vmap(model, axes)(weights, tokens).sum())(weights)
    for each, total, wanted in zip(for_each, of_sum, expected, strict=True):
        np.testing.assert_allclose(read(each), read(wanted), 1e-4, 1e-5)
        np.testing.assert_allclose(
            read(total), read(wanted if ensemble else wanted.sum(0)), 1e-4, 1e-5
        )
    slope = tx.jvp(lambda weights: model(weights, tokens[0]), members[:1], members[:1])[1]
    along = sum((g * w).sum() for g, w in zip(looped[0], members[0], strict=True))
    assert slope.item() == pytest.approx(along.item(), rel=1e-4, abs=1e-5)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "begin",
    [
        lambda x: x.fill_(7),
        lambda x: x.__setitem__(0, 7.0),
        lambda x: x.numpy().fill(7),
        lambda x: np.add(np.ones(2, "float32"), 6, out=x),
    ],
)
def test_what_was_written_before_a_batched_write_is_kept(begin):
    def f(value):
        out = tx.empty(2)
        begin(out)
        out[1] = value
        return out

    assert tx.vmap(f)(tx.tensor([1.0, 2.0])).tolist() == [[7, 1], [7, 2]]
