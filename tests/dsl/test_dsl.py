"""The values, dtypes and gradients of tensorx.dsl programs, against NumPy."""

import itertools
import re
from pathlib import Path

import digits
import numpy as np
import pytest
from support import assert_same, make, read, sample

import tensorx as tx
from tensorx import dsl
from tensorx.dsl import _convolution as convolution
from tensorx.dsl import _products as products

each_device = pytest.mark.each_device
A, B, C = (sample("float64", (2, 3), (0.1, 2), seed) for seed in range(3))
B[0, 0], C[0, 1] = A[0, 0], 0


def value(term, **inputs):
    return read(dsl.build(term)(**inputs).detach())


def close(actual, expected, tolerance=1e-12):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def check_gradients(term):
    """Against finite differences along a random direction, for each parameter."""
    program = dsl.build(term)
    weights = make(sample("float64", program().shape, seed=9))
    (program() * weights).sum().backward()
    for name, x in dict(program.parameters).items():
        direction, ends = sample("float64", x.shape, seed=8), []
        for step in (1e-7, -1e-7):
            program.parameters[name] = make(read(x.detach()) + step * direction)
            ends.append((program() * weights).sum().item())
        program.parameters[name] = x
        close(np.sum(read(x.grad) * direction), (ends[0] - ends[1]) / 2e-7, 1e-5)


def test_every_public_name_is_exercised():
    text = "".join(path.read_text() for path in Path(__file__).parent.glob("test_dsl*.py"))
    assert set(dsl.__all__) - set(re.findall(r"\bdsl\.(\w+)", text)) == set()
    assert {name for name in vars(dsl) if name[0] != "_"} == set(dsl.__all__)
    assert set(dsl.__all__) - set(vars(dsl.differentiable)) == {
        "default_param_init",
        "differentiable",
    }


POINTWISE = [
    (dsl.add, np.add),
    (dsl.sub, np.subtract),
    (dsl.pointmul, np.multiply),
    (dsl.pointdiv, np.divide),
    (dsl.pointpow, np.power),
    (dsl.neg, np.negative),
    (dsl.fma, lambda a, b, c: a * b + c),
    (dsl.relu, lambda a: np.maximum(a, 0)),
    (dsl.sat01, lambda a: np.clip(a, 0, 1)),
    (dsl.exp, np.exp),
    (dsl.log, np.log),
    (dsl.log2, np.log2),
    (dsl.sin, np.sin),
    (dsl.cos, np.cos),
    (dsl.sqrt, np.sqrt),
    (dsl.recip, np.reciprocal),
    (dsl.recip_sqrt, lambda a: a**-0.5),
    (dsl.tanh, np.tanh),
]


@each_device(share=0.1)
@pytest.mark.parametrize(("f", "oracle"), POINTWISE, ids=[f.__name__ for f, _ in POINTWISE])
def test_pointwise(f, oracle):
    arrays = [A - 1 if f is dsl.relu else A, B, C][: f.__code__.co_argcount]
    term = f(*map(dsl.wrap_param, "abc", arrays))
    close(value(term), oracle(*arrays))
    check_gradients(term)


def test_comparisons_choices_and_operators():
    a, b, c = map(dsl.wrap_param, "abc", (A, B, C))
    for term, expected in [
        *[(f(a, b), f(A, B)) for f in (lambda p, q: p < q, lambda p, q: p <= q)],
        *[(f(a, b), f(A, B)) for f in (lambda p, q: p > q, lambda p, q: p >= q)],
        (dsl.lt(a, 1), A < 1),
        (dsl.eq(a, b) + (a == b), 2 * (A == B)),
        (dsl.ne(a, b) - (a != b) - (a != b), -1 * (A != B)),
        (dsl.logical_not(c) + ~c, 2 * (C == 0)),
        (dsl.where(c, 1, 2), np.where(C, 1, 2)),
        (dsl.stop_gradient(a), A),
    ]:
        assert not term.requires_grad and not dsl.build(term)().requires_grad
        assert value(term).tolist() == expected.tolist()
    assert value(a < b).dtype == np.float64

    def formula(p, q):
        return (1 + p) * (2 - q) / (3 * p) - (4 / q) ** 2 + 2**-p * (p < q) - (B + p)

    close(value(formula(a, b)), formula(A, B))
    close(value(tx.tensor(A) * b), A * B)
    check_gradients(dsl.where(a < 1, a * b, c))
    assert len({a, b, a}) == 2 and a not in [None, "a"] and a.label == "a"


@each_device(share=0.1)
@pytest.mark.parametrize(
    ("left", "right", "inputs"), list(itertools.product([(), (2, 1)], [(), (3,)], [(), (2, 2)]))
)
def test_matmul(left, right, inputs):
    a, b = sample("float64", (*left, 3, 2, 4, 5)), sample("float64", (*right, 4, 5, *inputs))
    x = dsl.wrap(a, batch=left, output=[3, 2]) * dsl.param("x", value=1)
    y = dsl.wrap(b, batch=right, input=inputs) * dsl.param("y", value=1)
    own = "ij" * bool(inputs)
    close(value(dsl.matmul(x, y)), np.einsum(f"...opkl,...kl{own}->...op{own}", a, b))
    check_gradients(x @ y)


def test_a_bias_in_every_position():
    w, x = sample("float64", (3, 2, 4)), sample("float64", (5, 4))
    product = np.einsum("opk,bk->bop", w, x)
    for shape in [(3, 2), (2,), (3, 1), ()]:
        term, b = dsl.wrap_param("w", w) @ dsl.rebatch(x), sample("float64", shape)
        bias = dsl.wrap_param("b", b)
        close(value(bias + term), product + b)
        close(value((term + bias) * term), (product + b) * product)
        check_gradients(term + bias)


@each_device(share=0.5)
def test_contractions():
    a, b = dsl.wrap_param("a", A), dsl.wrap_param("b", C)
    sums = A[:, None] + C
    for term, expected in [
        (dsl.einsum("ik;jk;lk=>ijl", a, b, a), np.einsum("ik,jk,lk->ijl", A, C, A)),
        (dsl.einsum1("ij=>j|0", a), A.sum(0)[:, None]),
        (dsl.einsum1("ij=>ik", a, sizes={"k": 2}), A.sum(1)[:, None].repeat(2, 1)),
        (dsl.outer_sum("ik;jk=>ij", a, b), sums.sum(2)),
        (dsl.einmax1("ij=>i", a), A.max(1)),
        (dsl.einmax1("i,t<+k=>i,t", a, sizes={"k": 2}), np.maximum(A[:, 1:], A[:, :-1])),
        (dsl.tropical("ik;jk=>ij", a, b), sums.max(2)),
    ]:
        close(value(term), expected)
        check_gradients(term)


@pytest.mark.parametrize(
    ("spec", "image", "kernel", "is_lowered"),
    [
        ("n,2*y=+u,x=+v,c; m,u,v,c => n,y,x,m", (2, 6, 5, 3), (4, 3, 2, 3), True),
        ("n,c,3*y=+2*u,2*x<+v; c,v,u,m => n,m,y,x", (2, 3, 6, 7), (3, 3, 2, 4), True),
        ("...,t<+2*k,c,d; m,p,d,k,c => t,...,m,p", (2, 2, 7, 3, 2), (2, 3, 2, 2, 3), True),
        ("2*t=+k,g,c; g,m,k,c => t,g,m", (6, 2, 3), (2, 4, 4, 3), True),
        ("n,y=+u,x=+v,c; u,v,c => n,y,x,c", (2, 4, 4, 3), (3, 3, 3), True),
        ("n,t=+k,c; m,k,c => t,m", (2, 4, 3), (2, 3, 3), False),
        ("t=+k,c; t,m,k,c => t,m", (4, 3), (4, 2, 3, 3), False),
        ("t=+k,c; m,k,c => t,k,m", (4, 3), (2, 3, 3), False),
        ("t=+k,k,c; m,k,c => t,m", (4, 3, 2), (2, 3, 2), False),
        ("n,t=+k,c; m,k,c => n,t,m", (0, 4, 3), (2, 3, 3), False),
    ],
)
def test_convolutions_equal_their_einsum(spec, image, kernel, is_lowered, monkeypatch):
    found = []

    def watched(*arguments):
        found.append(convolution.as_convolution(*arguments))
        return found[-1]

    monkeypatch.setattr(products, "as_convolution", watched)
    x, w = sample("float64", image), sample("float64", kernel, seed=1)
    expected = read(tx.einsum(spec, x, w))
    terms = dsl.wrap_param("x", x), dsl.wrap_param("w", w)
    first, second, result = re.split(";|=>", spec)
    close(value(dsl.einsum(f"{second};{first}=>{result}", *terms[::-1])), expected)
    for axes in (1, 2):
        b = sample("float64", expected.shape[-axes:], seed=2)
        term = dsl.einsum(spec, *terms) + dsl.wrap_param("b", b)
        close(value(term), expected + b)
        check_gradients(term)
    assert {each is not None for each in found} == {is_lowered}


@each_device
def test_leaves():
    six = np.arange(6, dtype="float32").reshape(2, 3)
    for term, expected in [
        (dsl.number(2.5), np.float32(2.5)),
        (dsl.number(2, output=[3]), np.full(3, 2, "float32")),
        (dsl.bits(2**63 - 1), np.int64(2**63 - 1)),
        (dsl.bits(2**64 - 1), np.uint64(2**64 - 1)),
        (dsl.ndarray([0, 1, 2, 3, 4, 5], input=[3], output=[2]), six),
        (dsl.ndarray(six.tolist()), six),
        (dsl.term(A), A),
        (dsl.wrap(make(A).with_names("i", "j")), A),
        (dsl.reshape(six.T, output=[2, 3]), six.T.reshape(2, 3)),
        (dsl.rebatch(six), six),
        (dsl.wrap_padded(np.pad(six, [(1, 2), (0, 1)]), [(1, 2), (0, 1)], 0), six),
        (dsl.init(lambda index: 3 * index[0] + index[1], input=[3], batch=[2]), six),
        (dsl.range(3), six[0]),
        (dsl.range_of_shape(batch=[2], output=[3]), six),
        (dsl.offsets(input=np.array([3]), output=2), six),
    ]:
        assert_same(dsl.build(term)(), expected)


@pytest.mark.parametrize("margin", [0, 1, 3])
@pytest.mark.parametrize("filling", [0, 7, -np.inf])
@pytest.mark.parametrize("claimed", [0, -np.inf])
def test_margins_never_change_what_a_padded_window_sees(margin, filling, claimed):
    inner, kernel = -np.arange(1.0, 7), np.array([1.0, 2, 3, 4])
    x = dsl.wrap_padded(np.pad(inner, margin, constant_values=filling), margin, claimed)
    for f, pad, combine in [
        (dsl.einsum, 0, lambda windows: windows @ kernel),
        (dsl.tropical, -np.inf, lambda windows: (windows + kernel).max(1)),
    ]:
        whole = np.pad(inner, (2, 1), constant_values=pad)
        windows = np.lib.stride_tricks.sliding_window_view(whole, 4)[::2]
        close(value(f("2*t=+k; k => t", x, kernel)), combine(windows))


def test_arrays_and_their_margins_are_read_in_place():
    whole = np.array([0.0, 1, 2, 0])
    program = dsl.build(dsl.einsum("t=+k; k => t", dsl.wrap_padded(whole, 1, 0), [1, 1, 1]))
    whole += 10
    assert program().tolist() == [33, 33]


def test_a_result_is_the_callers_to_change():
    for term in (dsl.range(3) + 0, dsl.wrap(np.arange(3.0)), dsl.einsum1("i=>i", np.arange(3.0))):
        program = dsl.build(term)
        program().fill_(9)
        assert program().tolist() == [0, 1, 2]


@each_device
def test_placeholders_and_symbols():
    x, step = dsl.term(label="x", batch=[2], output=[3], dtype="float64"), dsl.symbol("step")
    program = dsl.build(dsl.slice(step, x) * dsl.embed_symbol(dsl.symbol("step")) + 1)
    close(read(program(x=make(A), step=1)), A[1] + 1)
    close(read(program(x=B.tolist(), step=0)), np.ones(3))
    for error, words, inputs in [
        (TypeError, "'step' was not given", {"x": A}),
        (TypeError, "no input 'y'", {"x": A, "step": 0, "y": 1}),
        (TypeError, "'step'", {"x": A, "step": 0.5}),
        (TypeError, "complex128", {"x": A * 1j, "step": 0}),
        (OverflowError, "'step'", {"x": A, "step": 2**63}),
        (IndexError, "step=2 is outside the 2", {"x": A, "step": 2}),
        (IndexError, "step=-1", {"x": A, "step": -1}),
        (ValueError, r"'x'.*'2\|3'.*\(3, 2\)", {"x": A.T, "step": 0}),
    ]:
        with pytest.raises(error, match=f"^program: .*{words}"):
            program(**inputs)


def test_dtypes_come_from_consumers():
    def of(dtype):
        return dsl.wrap(np.ones(3, dtype))

    w, mask = dsl.param("w"), dsl.eq(dsl.range(3000), 2049)
    for term, dtype in [
        (w @ of("float64"), "float64"),
        (w @ of("float16"), "float16"),
        (w @ of("uint8"), "float32"),
        (w @ of("uint8") + of("float64"), "float64"),
        (w @ of("complex64"), "complex64"),
        (dsl.einsum1("... =>", w * w) + of("float64"), "float64"),
    ]:
        program = dsl.build(term)
        assert program().dtype.name == program.parameters["w"].dtype.name == dtype
    for term, expected in [
        (of("int8") * 3 + dsl.offsets(), np.array([3, 4, 5], "int8")),
        (of("uint8") > -1, np.ones(3, "uint8")),
        (of("int8") / 2, np.full(3, 0.5, "float32")),
        (of("bool") + of("bool"), np.full(3, 2, "float32")),
        (of("float64") * [0.1, 0.2, 0.3], np.array([0.1, 0.2, 0.3])),
        (of("float64") * (dsl.number(1) / 3), np.full(3, 1 / 3)),
        (of("float64") * 1j, np.full(3, 1j)),
        (of("int8") * dsl.number(2) ** -1, np.full(3, 0.5, "float32")),
        (of("int64") * dsl.bits(2**53 + 1), np.full(3, 2**53 + 1)),
        (dsl.wrap(A, dtype="float32"), A.astype("float32")),
        (mask * dsl.number(1, dtype="float16"), (np.arange(3000) == 2049).astype("float16")),
    ]:
        assert_same(dsl.build(term)(), expected)
    with tx.defaults(dtype="float64"):
        assert value(dsl.number(0.1)) == 0.1


def test_which_leaves_have_gradients():
    plain, asked, own = (
        dsl.wrap(A),
        dsl.wrap(B, requires_grad=True),
        tx.tensor(C, requires_grad=True),
    )
    number, frozen = dsl.differentiable.number(2), dsl.param("p", value=1, requires_grad=False)
    fed = dsl.differentiable.term(label="x", output=[3])
    term = dsl.differentiable.pointmul(plain, asked) * number * frozen + dsl.wrap(own) * fed
    assert term.requires_grad and not (plain * frozen).requires_grad
    assert not dsl.differentiable.wrap(A, requires_grad=False).requires_grad
    program = dsl.build(term)
    for _ in range(2):
        program(x=[1, 2, 3]).sum().backward()
    close(read(program.tensor_of(asked).grad), 4 * A)
    close(read(program.tensor_of(number).grad), 2 * np.sum(A * B))
    close(read(program.tensor_of(fed).grad), C.sum(0))
    assert own.grad.tolist() == [[2, 4, 6]] * 2 and program.tensor_of(frozen).grad is None
    with pytest.raises(ValueError, match="tensor_of: wrap"):
        program.tensor_of(plain)


def test_initial_values():
    x = dsl.wrap(np.zeros(3))
    for w, expected in [
        (dsl.param("w", value=2, output=[2]), np.full((2, 3), 2)),
        (dsl.param("w", values=[0, 1, 2, 3, 4, 5]), np.arange(6).reshape(2, 3)),
        (dsl.param("w", init=dsl.offsets() / 3, output=[2]), np.arange(6).reshape(2, 3) / 3),
        (dsl.param("w", init=lambda: dsl.range(2), output=[2]), [[0] * 3, [1] * 3]),
        (dsl.param("w", init=A, output=[2]), A),
        (dsl.wrap_param("w", A), A),
        (dsl.reshape_param("w", A.ravel()), A),
    ]:
        tensor = dsl.build(w @ x).parameters["w"]
        close(read(tensor.detach()), expected)
        assert tensor.requires_grad and not np.shares_memory(read(tensor.detach()), A)


def test_the_default_initial_value(monkeypatch):
    def initial(*names, seed=0):
        x = dsl.range_of_shape(output=[20, 20])
        term = sum(dsl.param(name, output=[50]) @ x for name in names)
        return read(dsl.build(term, seed).parameters["w"].detach())

    w = initial("w")
    assert 0.0499 < np.abs(w).max() <= 0.05 and len(np.unique(w)) > 0.99 * w.size
    close(w.std(), 0.05 / 3**0.5, 5e-4)
    assert (initial("v", "w") == w).all() and (initial("w", seed=1) != w).mean() > 0.99
    both = dsl.build(dsl.param("a", output=[4]) + dsl.param("b")).parameters
    assert (both["a"] != both["b"]).all()
    scaled = dsl.default_param_init
    monkeypatch.setattr(dsl, "default_param_init", lambda: 0 * scaled() + 3)
    assert (initial("w") == 3).all()


def test_programs_share_parameters_by_name():
    def model(batch):
        return dsl.param("w") @ dsl.range_of_shape(batch=[batch], output=[3])

    first = dsl.build(model(4) - np.zeros(2))
    second = dsl.build(model(7) + dsl.param("b"), share=first)
    assert second.parameters["w"] is first.parameters["w"] and second().dtype is tx.float64
    assert (second().shape, second.parameters["b"].shape) == ((7, 2), (2,))
    with pytest.raises(ValueError, match=r"'w'.* is 3, from .*shared tensor.* is 5"):
        dsl.build(dsl.param("w") @ np.zeros(5), share=first)
    first.parameters["w"] = tx.zeros((3, 2), dtype="float64")
    with pytest.raises(ValueError, match=r"parameters\['w'\] must be .*\(2, 3\)"):
        first()


@pytest.mark.cuda
def test_the_choice_of_device():
    here, there = tx.tensor(A, device="cpu", requires_grad=True), tx.tensor(B)
    with tx.defaults(device="cpu"):
        assert dsl.build(dsl.wrap(there) + A)().device.type == "cuda"
        program = dsl.build(dsl.wrap(here) + there, device="cuda")
        close(read(program().detach()), A + B)
        program().sum().backward()
    assert here.grad.tolist() == [[1] * 3] * 2 and dsl.build(here)().device.type == "cpu"
    with pytest.raises(ValueError, match="pass device="):
        dsl.build(dsl.wrap(here) + there)
    with pytest.raises(ValueError, match="was given cpu"):
        dsl.build(dsl.term(label="x", output=[2, 3]))(x=here)


X = dsl.range(3)
REFUSALS = [
    (TypeError, "wrap: .*'outputs'", lambda: dsl.wrap(A, outputs=[2])),
    (ValueError, "offsets: output=", lambda: dsl.offsets(output=[-1])),
    (TypeError, "offsets: batch=", lambda: dsl.offsets(batch=[1.5])),
    (ValueError, "offsets: .*32", lambda: dsl.offsets(batch=range(10**12))),
    (ValueError, "term: .*label", dsl.term),
    (TypeError, "number: ", lambda: dsl.number("1")),
    (TypeError, "bits: ", lambda: dsl.bits(1.0)),
    (OverflowError, "bits: ", lambda: dsl.bits(2**64)),
    (TypeError, "bits: .*gradient", lambda: dsl.bits(1, requires_grad=True)),
    (TypeError, "init: ", lambda: dsl.init(1)),
    (TypeError, "init .*one number", lambda: dsl.build(dsl.init(list, output=[2]))),
    (ValueError, "rebatch: ", lambda: dsl.rebatch(1.0)),
    (ValueError, "wrap_padded: .*fit", lambda: dsl.wrap_padded(A, 2, 0)),
    (ValueError, "wrap_padded: .*pair", lambda: dsl.wrap_padded(A, [1, 1, 1], 0)),
    (ValueError, "param: .*'w'.*batch", lambda: dsl.param("w", batch=[2])),
    (ValueError, "param: .*only one", lambda: dsl.param("w", value=1, values=[1])),
    (TypeError, "param: .*text", lambda: dsl.param(3)),
    (ValueError, "build: .*one name", lambda: dsl.build(dsl.param("w") + dsl.param("w"))),
    (ValueError, "build: .*'w'.*'v'", lambda: dsl.build(dsl.param("w", init=dsl.param("v")))),
    (ValueError, "build: .*'w'.*3", lambda: dsl.build(dsl.param("w", init=X, output=[2]))),
    (
        ValueError,
        "build: .*name of the symbol",
        lambda: dsl.build(dsl.term(label="i") + dsl.embed_symbol(dsl.symbol("i"))),
    ),
    (ValueError, r"einsum1: [\s\S]*\^", lambda: dsl.einsum1("i=>i;", X)),
    (ValueError, "einsum: .*2 operands", lambda: dsl.einsum("i;i=>", X)),
    (ValueError, "einsum1: .*'j'", lambda: dsl.einsum1("i=>", X, capture={"j": dsl.Dim()})),
    (ValueError, "einsum1: .*several", lambda: dsl.einsum1("...|...=>", X, sizes={"...": ()})),
    (TypeError, "einsum1: .*Dim", lambda: dsl.einsum1("i=>", X, capture={"i": 3})),
    (TypeError, "slice: .*symbol", lambda: dsl.slice(0, X)),
    (TypeError, "embed_dim: ", lambda: dsl.embed_dim(3)),
    (TypeError, "add: ", lambda: X + None),
    (TypeError, "bool: ", lambda: bool(X)),
    (TypeError, "Term: ", dsl.Term),
    (TypeError, "build: relu .*complex", lambda: dsl.build(dsl.relu(X * 1j))),
    (TypeError, "build: uniform .*int32", lambda: dsl.build(dsl.uniform(dtype="int32"))),
    (TypeError, "build: .*uint32", lambda: dsl.build(dsl.uint4x32_to_uniform(dsl.range(4)))),
    (OverflowError, "number .*int8", lambda: dsl.build(dsl.wrap(np.int8(1)) + 300)),
    (OverflowError, "array .*int8", lambda: dsl.build(dsl.add(np.int8(1), [1, 300]))),
    (TypeError, "program: .*int8", lambda: dsl.build(dsl.term(label="x", dtype="int8"))(x=1.5)),
    (OverflowError, "program: .*int8", lambda: dsl.build(dsl.term(label="x", dtype="int8"))(x=300)),
    (OverflowError, "build: .*seed", lambda: dsl.build(X, 2**64)),
    (TypeError, "build: share", lambda: dsl.build(X, share={})),
    (ValueError, "shape_of: .*not in", lambda: dsl.build(X).shape_of(X + 1)),
]


@pytest.mark.parametrize(("error", "words", "call"), REFUSALS)
def test_refusals(error, words, call):
    with pytest.raises(error, match=f"^{words}"):
        call()


def test_the_digits_example(capsys):
    digits.main([])
    printed = capsys.readouterr().out
    assert "(10, 64)" in printed and float(re.findall(r"accuracy ([\d.]+)%", printed)[0]) > 95
