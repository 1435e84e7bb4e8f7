"""Elements and computed 0-d results are values, as NumPy's scalars are."""

import copy
import itertools
import math
import operator
import pickle
import random
import weakref

import numpy as np
import pytest
from devices import some
from support import DTYPES, make, read, sample, special_values

import tensorx as tx

pytestmark = pytest.mark.each_device

ELEMENTS = {
    "integers": lambda x: x[1, 0],
    "negative": lambda x: x[-1, -2],
    "in turn": lambda x: x[1][0],
    "numpy": lambda x: x[np.int64(1), np.uint8(0)],
    "tensors": lambda x: x[tx.tensor(1), tx.arange(2)[0]],
    "transposed": lambda x: x.T[0, 1],
    "empty key": lambda x: x[1, 0, ...][()],
    "iterated": lambda x: next(iter(x[1])),
    "reversed": lambda x: list(reversed(x[1]))[1],
    "unstacked": lambda x: x[1].unstack()[0],
    "named": lambda x: x.with_names("a", "b")[1, 0],
    "detached": lambda x: x[1, 0].detach(),
    "fused": lambda x: tx.fuse(lambda v: (v * 2 - v)[1, 0])(x),
}
RESULTS = {
    "sum": lambda x: x.sum(),
    "operator": lambda x: x[0, 0, ...] * 2,
    "negative": lambda x: -x[0, 0],
    "function": lambda x: tx.exp(x[0, 0]),
    "cast": lambda x: x.max().astype("int64"),
    "dot": lambda x: x[0] @ x[1],
    "einsum": lambda x: tx.einsum("ij,ij->", x, x),
    "tensordot": lambda x: tx.tensordot(x, x),
    "det": tx.linalg.det,
    "slogdet": lambda x: tx.linalg.slogdet(x)[1],
    "take": lambda x: x.take(1),
    "clip": lambda x: x[0, 0].clip(tx.tensor(2.0, dtype="float64")),
    "loss": lambda x: tx.nn.cross_entropy(x, [0, 1]),
    "named": lambda x: x.with_names("a", "b").sum(),
    "sparse": lambda x: x.to_sparse().sum(),
    "numpy": np.mean,
    "gradient": lambda x: tx.grad(tx.square)(x[0, 0]),
    "gradient of a number": lambda x: tx.grad(tx.square)(1.5),
    "fused": tx.fuse(lambda x: (x * x + 1).sum()),
    "copy": lambda x: x[0, 0].copy(),
    "copied": lambda x: copy.deepcopy(x.sum()),
    "pickled": lambda x: pickle.loads(pickle.dumps(x.sum())),
}
CREATED = {
    "zeros": lambda: tx.zeros(()),
    "tensor": lambda: tx.tensor(0.0),
    "tensor of a scalar": lambda: tx.tensor(tx.zeros(2).sum()),
    "asarray of an element": lambda: tx.asarray(tx.zeros(2)[0]),
    "full_like": lambda: tx.full_like(tx.zeros(2)[0], 0),
    "new_zeros": lambda: tx.ones(2).new_zeros(()),
    "drawn": lambda: tx.random.uniform(tx.Generator(0), (), 0, 1e-30)[0],
    "copy": lambda: tx.zeros(()).copy(),
    "view of a reshaped scalar": lambda: tx.zeros(2).sum().reshape(1)[0, ...],
    "cast": lambda: tx.zeros(()).to("float64"),
    "view": lambda: tx.zeros(2)[1, ...],
    "squeezed": lambda: (tx.zeros(1) * 2).squeeze(),
    "leaf": lambda: (tx.zeros(2).sum() * 3).requires_grad_(),
    "leaf from an element": lambda: tx.zeros(2)[0].requires_grad_(),
    "gradient of a tensor": lambda: tx.grad(tx.square)(tx.zeros(())),
    "reduced in place": lambda: tx.zeros(2).mean_(keepdims=False),
}


@pytest.mark.parametrize("get", [*ELEMENTS.values(), *RESULTS.values()], ids=[*ELEMENTS, *RESULTS])
def test_a_scalar_is_a_value(get):
    x = tx.tensor([[1.0, 2.0], [3.0, 5.0]])
    s = alias = get(x)
    number = s.item()
    s += 1
    assert x.tolist() == [[1, 2], [3, 5]]
    x.fill_(9)
    assert (alias.item(), s.item()) == (number, pytest.approx(number + 1))
    assert (type(alias), alias.ndim, alias.device) == (tx.Tensor, 0, x.device)
    assert hash(alias) == hash(number) and {number: "found"}[alias] == "found"


@pytest.mark.parametrize("create", CREATED.values(), ids=CREATED)
def test_what_is_created_is_changed_in_place(create):
    x = alias = create()
    with tx.no_grad():
        x -= 1
    assert alias.item() == -1
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift"]
)
def test_every_augmented_assignment_rebinds(name):
    x = tx.tensor([7, 2])
    s = getattr(operator, f"i{name}")(x[0], x[1])
    assert (x.tolist(), s.item()) == ([7, 2], getattr(operator, f"__{name}__")(7, 2))


@pytest.mark.parametrize(
    "write",
    [
        lambda s: s.add_(1),
        lambda s: s.fill_(1),
        lambda s: s.zero_(),
        lambda s: s.std_(),
        lambda s: tx.exp(s, out=s),
        lambda s: s.__setitem__(..., 1),
        lambda s: s.view(1).mul_(2),
        lambda s: s.normal_(),
        lambda s: s.bernoulli_(0.5),
        lambda s: s.dropout_(0.5),
        lambda s: s.detach().add_(1),
        lambda s: s.put_([0], [1.0]),
    ],
)
def test_a_write_that_cannot_reach_the_tensor_names_those_that_can(write):
    with pytest.raises(ValueError, match=r"x\[i\] \+= v.*x\[i, \.\.\.\]"):
        write(tx.ones(2)[0])


@pytest.mark.parametrize(
    "widen", [lambda s: s.reshape(1), lambda s: s[None], tx.flatten, lambda s: s.unsqueeze(0)]
)
def test_a_vector_made_from_a_scalar_is_its_own(widen):
    x = tx.ones(2)
    for s in (x[0], x.max()):
        vector = widen(s)
        vector += 1
        assert (vector.tolist(), s.item(), x.tolist()) == ([2], 1, [1, 1])


@pytest.mark.parametrize(
    "write",
    [
        lambda s: s.add_(1),
        lambda s: s.uniform_(5, 6),
        lambda s: s.normal_(5),
        lambda s: s.bernoulli_(0),
        lambda s: s.dropout_(1.0),
        lambda s: s.put_([0], [7.0]),
        lambda s: s.copy_(7),
    ],
)
def test_a_method_in_place_changes_a_computed_scalar(write):
    s = tx.ones(2).sum()
    write(s)
    assert s.item() != 2


@pytest.mark.parametrize("update", ["x[0] += 60.0", "x[0] /= 1", "x[0] **= 0.5", "x[0] *= w[0]"])
def test_an_integer_element_is_not_updated_through_a_float(update):
    x = tx.tensor([1_700_000_001])
    with pytest.raises(TypeError, match="float32 into a tensor of int64"):
        exec(update, {"x": x, "w": tx.ones(1)})
    total = x[0] - 1_700_000_000
    total += 0.5
    assert (x.item(), total.item()) == (1_700_000_001, 1.5)


def test_an_element_serves_as_an_axis():
    x = tx.ones((2, 4), requires_grad=True)
    x.logsumexp(tx.arange(2)[1]).sum().backward()
    assert (x.grad == 0.25).all()


def test_writes_by_index_reach_the_tensor():
    x = tx.zeros((2, 2))
    x[0, 1] += 2
    x[1][0] = x[0, 1] * 2
    x[1, 1, ...].add_(3)
    x[0, 0], x[1, 1] = x[1, 1], x[0, 0]
    assert x.tolist() == [[3, 2], [4, 0]]


def test_a_shuffle_is_that_of_a_list():
    x, expected = tx.arange(20), list(range(20))
    random.Random(0).shuffle(x)
    random.Random(0).shuffle(expected)
    assert x.tolist() == expected


def test_scalars_serve_as_python_numbers():
    n, v, big = tx.tensor([3, 3, 7]), tx.tensor([2.5, -1.236, math.nan]), 2**60 + 1
    assert (set(n), [0] * n[0], n[0] * (1,), "a" * n[0]) == ({3, 7}, [0] * 3, (1,) * 3, "aaa")
    assert (round(v[0]), round(v[1], 2), round(n[2], -1)) == (2, -1.24, 10)
    assert [f(v[1]) for f in (math.floor, math.ceil, math.trunc)] == [-2, -1, -1]
    assert math.floor(tx.tensor([big])[0]) == big
    assert [part.item() for part in (*divmod(n[2], -2), *divmod(7, n[0]))] == [-4, -1, 2, 1]
    assert ([1.0, 2.0] * v[0]).tolist() == [2.5, 5]
    nan = v[2]
    assert nan in {nan} and v[2] not in {nan}
    assert pickle.loads(pickle.dumps({n[0]: 1})) == {3: 1}
    assert pickle.loads(pickle.dumps(n.sum())).add_(1) == 14
    with pytest.raises(TypeError, match=r"tensorx\.round"):
        round(v)


def test_an_element_keeps_its_gradient_when_the_tensor_changes():
    w = tx.tensor([2.0, 3.0], requires_grad=True)
    x = w * 1
    total = x[0]
    for _ in range(3):
        x[0] = x[0] * x[1]
        total += x[0]
    total.backward()  # a (1 + b + b² + b³)
    assert w.grad.tolist() == [40, 2 * 34]


def test_the_gradient_of_a_0d_leaf_adds_up_in_place():
    p = tx.ones((), requires_grad=True)
    p.grad = tx.ones(2)[0]
    (p * 2).backward()
    kept = p.grad
    (p * 3).backward()
    kept *= 2
    assert p.grad.item() == 12
    p.grad = None
    (p * p).backward()
    kept = p.grad
    kept *= 2
    assert p.grad.item() == 4


def test_a_fused_function_sees_elements_as_values():
    def f(x, s):
        old = x[0]
        x[0] = old * 2 + 1
        s += old
        return old + 0, s

    for s, changed in ((tx.zeros(2).sum(), 0), (tx.zeros(()), 3)):
        x = tx.tensor([3.0, 1.0])
        assert [each.item() for each in tx.fuse(f)(x, s)] == [3, 3]
        assert (x.tolist(), s.item()) == ([7, 1], changed)


OPERATORS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "and_",
    "or_",
    "xor",
    "lshift",
    "rshift",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
]


def outcome(function, *operands):
    try:
        result = function(*operands)
    except (TypeError, ValueError, ArithmeticError) as error:
        return type(error)
    return result.dtype, repr(result.item())


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", DTYPES)
def test_scalar_arithmetic_has_the_results_of_the_kernels(dtype):
    x = make(np.concatenate([special_values(dtype), sample(dtype, 3)]))
    numbers = [0, 1, -3, 2, 300, 2**24 + 1, 2**53 + 1, 0.1, -0.0, 1e-44, 1e39, math.nan, True]
    for i in range(len(x)):
        s, vector = x[i], x[i : i + 1]
        for f in (operator.neg, abs, tx.sqrt, lambda v: v**2):
            assert outcome(f, s) == outcome(f, vector)
        for f in [*(getattr(operator, name) for name in OPERATORS), tx.maximum]:
            for other in (*x, *numbers):
                assert outcome(f, s, other) == outcome(f, vector, other), (f, s, other)
                assert outcome(f, other, s) == outcome(f, other, vector), (f, other, s)


@pytest.mark.cpu_only
def test_scalars_of_two_dtypes_have_the_results_of_the_kernels():
    vectors = [make(special_values(dtype)) for dtype in DTYPES]
    for a, b in itertools.product(vectors, vectors[-4:-2]):
        for f, i, j in itertools.product((operator.sub, operator.lt), range(len(a)), range(len(b))):
            assert outcome(f, a[i], b[j]) == outcome(f, a[i : i + 1], b[j])
            assert outcome(f, b[j], a[i]) == outcome(f, b[j], a[i : i + 1])


@pytest.mark.cpu_only
def test_a_new_scalar_shares_nothing_with_one_that_was_dropped():
    x = tx.arange(3.0)
    view, exported, watcher = x[1].reshape(1), np.asarray(x[2]), weakref.ref(x[0] + 1)
    closed = x[0] + 1
    closed.close()
    del closed
    fresh = [x[0] + 7 for _ in range(20)]
    assert (view.item(), exported.item(), watcher()) == (1, 2, None)
    assert [each.add_(1).item() for each in fresh] == [8] * 20


def test_elements_of_every_dtype_are_read_and_written():
    for dtype in some(DTYPES):
        values = sample(dtype, (2, 3))
        x, y = make(values, "stepped"), make(np.zeros_like(values), "transposed")
        for i, j in np.ndindex(2, 3):
            y[i, j] = x[i, j] if j else x[i, j].item()
        assert np.array_equal(read(y), values)
    with pytest.raises(IndexError, match="out of range"):
        x[2, 0]
    with pytest.raises(OverflowError):
        tx.zeros(2, dtype="uint8")[0] = 256


def test_numpy_scalars_count_as_0d_arrays():
    for dtype in some(DTYPES, 2):
        number, x = sample(dtype, 1, (1, 9))[0], tx.tensor([1.5, 2.5])
        for found, expected in ((x * number, x * make(number)), (x < 2, x < np.int8(2))):
            assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())
    assert (np.float64(1) / x).tolist() == [1 / 1.5, 1 / 2.5]
