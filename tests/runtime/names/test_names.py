"""Named axes. The oracle for values is the same call without names."""

import copy
import functools
import inspect
import operator
import pickle
import pydoc
import typing
from enum import Enum

import numpy as np
import pytest
from cases.names import AXES, CASES, REFUSED, Case, operand, spelled
from support import assert_same, read

import tensorx as tx
from tensorx._core import Op

NUMBERS = {"A": 0, "B": 1, "C": 2}
# These take no tensor, return none, or make one that has none of an operand's axes.
EXEMPT = """
    broadcast_shapes can_cast checked close defaults empty_cache fftfreq finfo from_function fuse
    get_num_threads get_state iinfo is_contiguous isdtype item load manual_seed new_ones new_zeros
    load_metadata enable_grad vmap jvp jacfwd jacrev hessian cond jit scan while_loop
    no_grad numpy result_type rfftfreq scope set_defaults set_num_threads set_state show_config
    tolist arange empty eye linspace logspace ones rand randint randn randperm zeros exponential
    gumbel integers normal uniform to_numpy
"""
TESTED_APART = """
    align_to backward grad requires_grad_ save to_dense to_sparse value_and_grad
    checkpoint register_hook retain_grad vjp
"""
OWNERS = (tx, tx.linalg, tx.fft, tx.nn, tx.random, tx.Tensor)
PUBLIC = [
    (owner, name, function)
    for owner in OWNERS
    for name in getattr(owner, "__all__", dir(owner))
    if name[0] != "_" and inspect.isroutine(function := getattr(owner, name))
]
IN_PLACE = [name for name in dir(tx.Tensor) if name[0] != "_" and name[-1] == "_"]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def test_every_public_function_has_a_case():
    words = set().union(*(case.words for case in CASES), EXEMPT.split(), TESTED_APART.split())
    assert [name for _, name, f in PUBLIC if not {name, f.__name__.removesuffix("_")} & words] == []


@each(CASES)
@pytest.mark.each_device(share=0.015)
def test_values_and_names(case):
    operands = case.operands(True)
    named, plain = case.results(operands, AXES), case.results(case.operands(False), NUMBERS)
    for y, expected, letters in zip(named, plain, case.expected.split(), strict=True):
        if isinstance(expected, tx.Tensor):
            assert y.names == spelled(letters)
            assert not any(expected.names)
            assert_same(y, read(expected))
        else:
            assert y == expected
    assert all(x.names == spelled(letters) for letters, x in operands.items())


@each(CASES)
def test_gradients(case):
    found = []
    for named in (True, False):
        operands = {key: x.requires_grad_() for key, x in case.operands(named).items()}
        results = case.results(operands, AXES if named else NUMBERS)
        for y in results:
            if getattr(y, "requires_grad", False):
                abs(y).square().sum().backward(retain_graph=True)
        found.append({key: x.grad for key, x in operands.items() if x.grad is not None})
    assert found[0].keys() == found[1].keys()
    for letters, gradient in found[0].items():
        assert gradient.names == spelled(letters)
        assert_same(gradient, read(found[1][letters]))


@each([case for case in CASES if case.words & set(AXES) and " if " not in case.name])
@pytest.mark.parametrize("named", [True, False])
def test_a_name_that_no_axis_has(case, named):
    with pytest.raises(ValueError, match=r"^\w+: no axis is named 'absent'"):
        case.results(case.operands(named), dict.fromkeys(AXES, "absent"))


def test_tensordot_takes_one_name():
    assert tx.tensordot(operand("abc"), operand("bd"), "bb").names == spelled("acd")
    with pytest.raises(ValueError, match="no axis is named 'bb'"):
        tx.tensordot(operand("abc", False), operand("bd", False), "bb")


@each(REFUSED)
def test_a_refused_call_changes_no_operand(case):
    operands = case.operands(True)
    with pytest.raises(ValueError, match=rf"^\w+: .*({case.expected})"):
        case.results(operands, {})
    for letters, x in operands.items():
        assert x.names == spelled(letters)
        assert_same(x, read(operand(letters)))


def test_a_conflict_shows_both_operands():
    message = r"add: the names 'tt' and 'bb' meet on one axis: \('ss', 'tt'\) and \('bb',\)"
    with pytest.raises(ValueError, match=message):
        operand("st") + operand("b")


@pytest.mark.parametrize("write", [operator.iadd, operator.ipow, tx.Tensor.mul_, tx.Tensor.fill_])
def test_a_refused_write_gives_no_names(write):
    x = tx.ones(4, dtype="int64")
    with pytest.raises((TypeError, ValueError)):
        write(x, operand("c") * 1j)
    assert (x.names, x.tolist()) == ((None,), [1] * 4)


@pytest.mark.parametrize("name", sorted(set(IN_PLACE) - {"requires_grad_"}))
def test_in_place_methods(name):
    arguments = {
        "fma_": "c, c",
        "masked_fill_": "m(c), c",
        "index_put_": "0, c",
        "put_": "i(c), c",
        "scatter_": "0, i(kc), kc",
        "scatter_reduce_": "0, i(kc), kc, 'sum'",
        "renorm_": "2, 0, 1",
    }
    binary = "add sub mul div floor_divide remainder pow atan2 clip fill copy"
    arguments |= {f"{each}_": "c" for each in binary.split()}
    arguments |= {f"logical_{each}_": "c" for each in ("and", "or", "xor")}
    case = Case(f"bc.{name}({arguments.get(name, '')})")
    operands = case.operands(True)
    (y,), (expected,) = case.results(operands, {}), case.results(case.operands(False), {})
    assert y is operands["bc"]
    assert y.names == spelled("bc")
    assert_same(y, read(expected))


@pytest.mark.parametrize("name", ["iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow"])
def test_a_target_gains_names(name):
    x = operand("bc", False).with_names("bb", None)
    older = x[...]
    assert getattr(operator, name)(x, operand("c")) is x
    assert (x.names, older.names) == (spelled("bc"), spelled("b-"))
    assert_same(older, read(getattr(operator, name)(operand("bc", False), operand("c", False))))


@pytest.mark.each_device
def test_out():
    b, bc, cd = operand("b"), operand("bc"), operand("cd")
    out = tx.empty((2, 3), dtype="float64", names=("aa", None))
    assert tx.add(b, b, out=out) is out
    assert out.names == spelled("ab")
    assert_same(out, np.tile(2 * read(b), (2, 1)))
    assert tx.add(1.0, b.with_names(None), out=out).names == spelled("ab")
    out = tx.empty((3, 5), dtype="float64")
    assert tx.matmul(bc, cd, out=out) is out
    assert out.names == spelled("bd")
    assert_same(out, read(bc.with_names(None) @ cd.with_names(None)))


def test_what_returns_its_operand_still_does():
    x = operand("bc")
    assert all(y is x for y in (tx.asarray(x), x.to("cpu"), x.contiguous(), x.dropout(0)))


def test_giving_names():
    class Axis(str, Enum):  # noqa: UP042  (whose str() is not its text)
        ROW = "row"

    x = tx.zeros((2, 3))
    y = x.with_names(Axis.ROW, None)
    y[0, 0] = 7
    assert (x.names, y.names, x[0, 0].item()) == ((None, None), ("row", None), 7)
    assert type(y.names[0]) is str
    assert y.sum(Axis.ROW).shape == (3,)
    assert y.with_names(["p", "q"]).names == ("p", "q")
    assert y.with_names(None).names == y.with_names(None, None).names == (None, None)
    assert tx.tensor(y, names=(None, None)).names == (None, None)
    assert tx.tensor(y, names=["p", "q"]).names == ("p", "q")
    assert tx.tensor([y, y]).names == (None, None, None)
    assert tx.full((2, 3), y, names=(None, "q")).names == ("row", "q")


MAKERS = {
    name: functools.partial(getattr(tx, name), *arguments)
    for names, arguments in [
        ("zeros ones empty rand randn randperm arange", [3]),
        ("tensor", [[1, 2, 3]]),
        ("full", [3, 1]),
        ("linspace logspace", [0, 1, 3]),
        ("randint", [5, (3,)]),
    ]
    for name in names.split()
}


@pytest.mark.parametrize("name", MAKERS)
def test_names_on_creation(name):
    assert MAKERS[name](names=("n",)).names == MAKERS[name](names="n").names == ("n",)
    before = tx.random.get_state()
    with pytest.raises(ValueError, match=f"{name}: 2 names do not fit 1 dimensions"):
        MAKERS[name](names=("n", "m"))
    with pytest.raises(TypeError, match=f"{name}: a name must be text or None, not int"):
        MAKERS[name](names=(0,))
    with pytest.raises(TypeError, match=f"{name}: names must be a tuple, not set"):
        MAKERS[name](names={"n"})
    assert_same(tx.random.get_state(), read(before))


def test_align_to():
    x = operand("abc")
    assert_same(x.align_to("cc", "new", "aa", "bb"), read(x).transpose(2, 0, 1)[:, None])
    assert x.align_to("cc", "new", "aa", "bb").names == ("cc", "new", "aa", "bb")
    assert x.with_names(None, "bb", None).align_to(["bb", ...]).names == spelled("b--")
    assert_same(x.align_to(..., "aa"), read(x).transpose(1, 2, 0))
    for names, problem in [
        (("aa", "bb"), "leaves out axis 2"),
        (("aa", "aa", ...), "repeated"),
        ((..., ...), "one ... at most"),
        ((None, ...), "expected names"),
        ((*map(str, range(200_000)), ...), "at most 32 dimensions"),
    ]:
        with pytest.raises(ValueError, match=f"align_to: .*{problem}"):
            x.align_to(names)


@pytest.mark.parametrize("protocol", [2, 5])
def test_copies_keep_names(protocol):
    x = operand("bc").T.requires_grad_()
    x.sum().backward()
    for twin in (pickle.loads(pickle.dumps(x, protocol)), copy.copy(x), copy.deepcopy(x)):
        assert (twin.names, twin.requires_grad) == (spelled("cb"), True)
        assert_same(twin.detach(), read(x.detach()))
    assert twin.grad.names == spelled("cb")


@pytest.mark.each_device
def test_printing(device):
    x = tx.zeros((40, 50), names=("row", None))
    plain = repr(x.with_names(None))
    assert repr(x) == plain[:-1] + ", names=('row', None))"
    assert str(x) == str(x.with_names(None))


@pytest.mark.parametrize("suffix", ["safetensors", "npz", "npy"])
def test_files_drop_names(tmp_path, suffix):
    x, path = operand("bc").T, tmp_path / f"x.{suffix}"
    tx.save(path, x if suffix == "npy" else {"x": x})
    loaded = tx.load(path) if suffix == "npy" else tx.load(path)["x"]
    assert loaded.names == (None, None)
    assert_same(loaded, read(x))


def test_scopes():
    x = operand("bc")
    with tx.scope() as scope:
        kept, lost = scope.keep(x.sum("bb")), x + 1
        x *= 1
        same = tx.asarray(x)
    assert (kept.names, same.names) == (spelled("c"), spelled("bc"))
    for use in (lambda: lost.names, lambda: lost + 1, lambda: lost.sum("bb"), lambda: lost[0]):
        with pytest.raises(RuntimeError, match="released"):
            use()


def test_ops_look_like_their_functions():
    ops = [(owner, name, f) for owner, name, f in PUBLIC if isinstance(f, Op)]
    assert len(ops) > 300
    for _, _, op in ops:
        function = op.__wrapped__
        assert inspect.signature(op) == inspect.signature(function)
        assert (op.__name__, op.__doc__) == (function.__name__, function.__doc__)
        assert op.__annotations__ == function.__annotations__
        assert pickle.loads(pickle.dumps(op)) is copy.deepcopy(op) is op
    for function in (tx.sum, tx.Tensor.sum, tx.ones(1).sum):
        page = pydoc.render_doc(function, renderer=pydoc.plaintext)
        assert "keepdims" in page
        assert tx.sum.__doc__.splitlines()[0] in page
    assert typing.get_type_hints(tx.Tensor.copy)["return"] is tx.Tensor


def test_ops_are_called_like_functions():
    x = operand("bc")
    for call in (tx.sum.__call__, functools.partial(tx.sum), pickle.loads(pickle.dumps(tx.sum))):
        assert call(x, axis="bb").names == spelled("c")
    assert pickle.loads(pickle.dumps(x.sum))("cc").names == spelled("b")
    for arguments, options in [((0, 1), {}), ((0,), {"axis": 1}), ((), {"dim": 0})]:
        with pytest.raises(TypeError, match="sum"):
            x.sum(*arguments, **options)
    with pytest.raises(TypeError, match="topk: the argument 'k' is missing"):
        x.topk()
