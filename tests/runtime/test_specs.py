"""TensorSpec: what it holds, what it makes and what it checks."""

import copy
import pickle

import numpy as np
import pytest
from support import assert_same, read

import tensorx as tx
from tensorx import TensorSpec

G = tx.Generator(3)
# Each takes a shape or a spec. Then come the sizes that it is tried on, and a dtype that it has.
MAKERS = {
    "zeros": (tx.zeros, (2, 3), "int8"),
    "ones": (tx.ones, (2, 3), "float64"),
    "empty": (lambda s, **o: tx.empty(shape=s, **o), (2, 0), "float64"),
    "full": (lambda s, **o: tx.full(s, -1, **o), (2, 3), "float64"),
    "tensor": (lambda s, **o: tx.tensor(range(6), shape=s, **o), (2, 3), "float64"),
    "rand": (tx.rand, (2, 3), "float64"),
    "randn": (tx.randn, (2, 3), "float64"),
    "randint": (lambda s, **o: tx.randint(9, s, **o), (2, 3), "int8"),
    "randint between": (lambda s, **o: tx.randint(4, 9, s, **o), (2, 3), "int8"),
    "randint by keyword": (lambda s, **o: tx.randint(high=9, shape=s, **o), (2, 3), "int8"),
    "randperm": (lambda s, **o: tx.randperm(*sizes(s), **o), (5,), "int8"),
    "eye": (lambda s, **o: tx.eye(*sizes(s), k=1, **o), (2, 3), "float64"),
    "arange": (lambda s, **o: tx.arange(*sizes(s), **o), (5,), "float64"),
    "uniform": (lambda s, **o: tx.random.uniform(G, s, 1, 2, **o), (2, 3), "float64"),
    "normal": (lambda s, **o: tx.random.normal(G, std=2, shape=s, **o), (2, 3), "float64"),
    "exponential": (lambda s, **o: tx.random.exponential(G, s, **o), (2, 3), "float64"),
    "gumbel": (lambda s, **o: tx.random.gumbel(G, s, **o), (2, 3), "float64"),
    "integers": (lambda s, **o: tx.random.integers(G, s, high=9, **o), (2, 3), "int8"),
    "bernoulli": (lambda s, **o: tx.random.bernoulli(G, s, 0.4, **o), (2, 3), "float64"),
    "permutation": (lambda s, **o: tx.random.permutation(G, *sizes(s), **o), (5,), "int8"),
    "categorical": (lambda s: tx.random.categorical(G, [0.0, 1.0], s), (2, 3), None),
}


def sizes(shape):
    return shape if isinstance(shape, tuple) else [shape]


def made(name, *arguments, **options):
    """Return the tensor and the generator that follows, if there is one."""
    tx.manual_seed(0)
    result = MAKERS[name][0](*arguments, **options)
    return result if isinstance(result, tuple) else (result, None)


def test_fields():
    spec = TensorSpec({"a": None, "b": np.int8(3)}, dtype="int8", device="cpu", requires_grad=False)
    assert (spec.shape, spec.names, spec.dtype) == ((None, 3), ("a", "b"), tx.int8)
    assert (spec.device, spec.layout, spec.requires_grad) == ("cpu", None, False)
    assert type(spec.shape[1]) is int
    assert TensorSpec(names=["a", None]).shape == (None, None)
    assert TensorSpec(3, names="n") == TensorSpec({"n": 3}, names="n") == TensorSpec({"n": 3})
    assert TensorSpec(np.array([2, 3])) == TensorSpec(range(2, 4)) == TensorSpec([2, 3])
    assert TensorSpec((2,), names=(None,)) == TensorSpec({None: 2}) == TensorSpec(2)
    assert (TensorSpec().shape, TensorSpec(()).shape, TensorSpec({}).shape) == (None, (), ())


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        ((-1,), {}, ValueError, "negative size"),
        ((1.5,), {}, TypeError, "a size must be an integer"),
        ("ab", {}, TypeError, "a size must be an integer"),
        ([None] * 33, {}, ValueError, "at most 32"),
        (range(10**12), {}, ValueError, "at most 32"),
        (dict.fromkeys(map(str, range(100_000))), {}, ValueError, "at most 32"),
        ({1: 2}, {}, TypeError, "a name must be text"),
        ({"a": 2}, {"names": ("b",)}, ValueError, "the shape has the names"),
        ((2, 3), {"names": ("a",)}, ValueError, "1 names do not fit 2"),
        ((2, 3), {"names": ("a", "a")}, ValueError, "repeated"),
        (None, {"names": 3}, TypeError, "names must be a tuple"),
        (None, {"dtype": "float7"}, TypeError, "float7"),
        (None, {"device": "tpu"}, ValueError, "no device"),
        (None, {"layout": "sparse"}, TypeError, "layout must be"),
        (None, {"requires_grad": "no"}, TypeError, "requires_grad must be"),
    ],
)
def test_bad_fields(shape, options, error, message):
    with pytest.raises(error, match=f"TensorSpec: .*{message}"):
        TensorSpec(shape, **options)


def test_a_spec_never_changes():
    shape = {"a": 2}
    spec = TensorSpec(shape)
    shape["a"] = 3
    for change in (
        lambda: setattr(spec, "shape", (3,)),
        lambda: setattr(spec, "other", 1),
        lambda: delattr(spec, "names"),
        lambda: spec.__init__(4),
    ):
        with pytest.raises(AttributeError, match="never changes"):
            change()
    assert spec == TensorSpec({"a": 2})


@pytest.mark.each_device
def test_specs_are_values(device):
    specs = [
        TensorSpec(),
        TensorSpec(()),
        TensorSpec((2, None)),
        TensorSpec({"a": 2, "b": None}),
        TensorSpec((2, None), names=("a", None)),
        TensorSpec(dtype=tx.bfloat16),
        TensorSpec(device=device),
        TensorSpec(layout=tx.strided),
        TensorSpec(requires_grad=False),
        TensorSpec(requires_grad=True),
    ]
    assert len(set(specs)) == len(specs)
    for spec in specs:
        assert [other for other in specs if other == spec] == [spec]
        shown = eval(repr(spec), {"TensorSpec": TensorSpec, "tensorx": tx})
        for twin in (pickle.loads(pickle.dumps(spec)), copy.deepcopy(spec), shown):
            assert (twin, hash(twin)) == (spec, hash(spec))
    assert repr(specs[3]) == "TensorSpec({'a': 2, 'b': None})"


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.each_device(share=0.2)
def test_making(name, device):
    _, shape, dtype = MAKERS[name]
    spec = TensorSpec(
        dict(zip("ab", shape, strict=False)),
        dtype=dtype or "int64",
        device=device,
        layout=tx.strided,
        requires_grad=dtype == "float64",
    )
    x, following = made(name, spec)
    expected, generator = made(name, shape, **({"dtype": dtype} if dtype else {}))
    assert (x.spec, following) == (spec, generator)
    assert_same(x.detach(), read(expected))
    if x.requires_grad:
        x.sum().backward()
        assert x.grad.names == spec.names
    assert made(name, TensorSpec(shape))[0].spec == made(name, shape)[0].spec


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["zeros", "normal", "categorical"])
def test_the_device_overrides_the_default(name):
    assert made(name, TensorSpec((2, 3), device="cpu"))[0].device == "cpu"


@pytest.mark.parametrize("name", MAKERS)
def test_sizes_must_be_known(name):
    for shape in (None, (None,) * len(MAKERS[name][1])):
        with pytest.raises(ValueError, match=f"{name.split()[0]}: every size must be known"):
            made(name, TensorSpec(shape))


@pytest.mark.parametrize(
    ("field", "own", "same", "other"),
    [
        ("dtype", tx.float64, "float64", tx.float32),
        ("names", ("a",), ["a"], ("b",)),
        ("requires_grad", True, True, False),
        ("layout", tx.strided, tx.strided, tx.sparse),
    ],
)
def test_keywords_add_to_a_spec_but_never_contradict_it(field, own, same, other):
    spec = TensorSpec(2, **{field: own})
    assert tx.zeros(spec, **{field: same}).spec == tx.zeros(spec).spec
    assert tx.zeros(TensorSpec(2), **{field: same}).spec == tx.zeros(spec).spec
    for options in ({"shape": spec, field: other}, {field: other, "shape": spec}):
        with pytest.raises(ValueError, match=f"zeros: {field}=.* contradicts"):
            tx.zeros(**options)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s: tx.eye(s), ValueError, "eye: expected 2 dimensions"),
        (lambda s: tx.arange(TensorSpec((2, 2))), ValueError, "arange: expected 1 dimension"),
        (lambda s: tx.eye(TensorSpec((2, 2)), 3), TypeError, "gives all the sizes"),
        (lambda s: tx.arange(s, 5), TypeError, "gives all the sizes"),
        (lambda s: tx.arange(s, step=2), TypeError, "gives all the sizes"),
        (lambda s: tx.arange(0, s), TypeError, "serves only as the shape"),
        (lambda s: tx.full(3, s), TypeError, "serves only as the shape"),
        (lambda s: tx.randint(0, s, (2,)), TypeError, "serves only as the shape"),
        (lambda s: tx.sum(TensorSpec()), TypeError, "serves only as the shape"),
        (lambda s: tx.reshape(tx.ones(3), s), TypeError, "serves only as the shape"),
        (lambda s: tx.concat([s]), TypeError, "serves only as the shape"),
        (lambda s: tx.sum(tx.strided), TypeError, "only for layout="),
        (lambda s: tx.rand(3, layout="strided"), TypeError, "layout must be"),
        (lambda s: tx.rand(TensorSpec(3, dtype="int8")), TypeError, "not defined for int8"),
        (lambda s: tx.randperm(TensorSpec(3, requires_grad=True)), TypeError, "only floating"),
        (lambda s: tx.randint(5, TensorSpec(3, requires_grad=True)), TypeError, "only floating"),
    ],
)
def test_misplaced_specs(call, error, message):
    before = tx.random.get_state()
    with pytest.raises(error, match=message):
        call(TensorSpec(3))
    assert_same(tx.random.get_state(), read(before))


def test_a_spec_beside_named_operands():
    p, spec = tx.full(3, 0.5, names="b"), TensorSpec((2, 3), names=("a", None))
    logits = p[:, None].expand(3, 4)
    for make in (
        lambda s: tx.full(s, p),
        lambda s: tx.random.bernoulli(G, s, p)[0],
        lambda s: tx.random.categorical(G, logits, s)[0],
    ):
        assert make(spec).names == ("a", "b")
        with pytest.raises(ValueError, match="meet on one axis"):
            make(TensorSpec({"a": 2, "c": 3}))


def test_categorical_positions_must_fit_the_dtype():
    logits = tx.full(300, -tx.inf).index_put(200, 0)
    x, _ = tx.random.categorical(G, logits, TensorSpec(2, dtype="uint8"))
    assert_same(x, np.array([200, 200], "uint8"))
    with pytest.raises(OverflowError, match="categorical"):
        tx.random.categorical(G, logits, TensorSpec(2, dtype="int8"))


def test_what_passes():
    x = tx.ones((2, 3), names=("a", None))
    assert x.spec == TensorSpec(
        (2, 3), names=x.names, dtype="float32", device="cpu", layout=tx.strided, requires_grad=False
    )
    for spec in (x.spec, TensorSpec(), TensorSpec((None, 3)), TensorSpec({"a": 2, "b": None})):
        assert spec.check(x) is x


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (TensorSpec(()), "0 dimensions, found 2"),
        (TensorSpec((2, 4)), "axis 1 to be 4, found 3"),
        (TensorSpec((0, 3)), "axis 0 to be 0, found 2"),
        (TensorSpec({"a": 2, "b": 4}), "axis 'b' to be 4, found 3"),
        (TensorSpec(names=("b", None)), "axis 0 to be named 'b', found 'a'"),
        (TensorSpec(names=(None, "a")), "'a' to be axis 1, found it as axis 0"),
        (TensorSpec(dtype="float64"), "dtype to be float64, found float32"),
        (TensorSpec(layout=tx.sparse), "layout to be tensorx.sparse, found tensorx.strided"),
        (TensorSpec(requires_grad=True), "requires_grad to be True, found False"),
    ],
)
def test_what_fails(spec, message):
    x = tx.ones((2, 3), names=("a", None))
    with pytest.raises(ValueError) as caught:
        spec.check(x)
    assert str(caught.value) == f"check: expected {message}: {spec} against {x.spec}"


@pytest.mark.cuda
def test_checking_the_device():
    assert TensorSpec(device="cuda") == TensorSpec(device="cuda:0")
    with pytest.raises(ValueError, match="expected device to be cpu, found cuda:0"):
        TensorSpec(device="cpu").check(tx.empty(1))


@pytest.mark.parametrize("value", [None, [1.0], np.ones(1), TensorSpec(1), tx.strided])
def test_only_tensors_are_checked(value):
    with pytest.raises(TypeError, match="check: expected a tensor"):
        TensorSpec().check(value)
