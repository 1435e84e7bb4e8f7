"""The five contractions and their gradients, against brute force and NumPy."""

import string

import numpy as np
import pytest
from contractions import ARITY, brute_force, numpy_problem, ocannl_problem, plain_problem
from devices import some
from numpy.lib.stride_tricks import sliding_window_view
from support import (
    DTYPES,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    ORDERED,
    assert_close,
    assert_same,
    make,
    sample,
    widened,
)

import tensorx as tx
from tensorx._ops.einsum import contraction

INF, NAN = np.inf, np.nan
NOTATIONS = {"numpy": numpy_problem, "ocannl": ocannl_problem}


def whole_numbers(shapes, dtype="float64", seed=0, most=2):
    """Values whose sums and products are exact, and which often tie."""
    arrays = [sample("int8", shape, (-most, most), seed + i) for i, shape in enumerate(shapes)]
    return [x.astype(dtype) for x in arrays]


def outcome(function, problem, arrays, g, layout="contiguous", wanted=None):
    """Return the result, and the gradients of the operands at the places `wanted`."""
    operands = [make(x, layout) for x in arrays]
    leaves = [operands[i].requires_grad_() for i in wanted or range(len(arrays))]
    result = getattr(tx, function)(problem.spec, *operands, sizes=problem.sizes)
    result.backward(make(g))
    return [result.detach(), *(x.grad for x in leaves)]


def check(function, problem, arrays, layout="contiguous", wanted=None):
    """The result, with and without a graph, and the gradients. Only logarithms are inexact."""
    dtype = arrays[0].dtype.name
    (g,) = whole_numbers([[axis.length for axis in problem.result]], dtype, 99)
    value, *gradients = brute_force(function, problem, [*map(widened, arrays)], widened(g))
    expected = [value, value, *(gradients[i] for i in wanted or range(len(arrays)))]
    try:
        operands = (make(x, layout) for x in arrays)
        found = [getattr(tx, function)(problem.spec, *operands, sizes=problem.sizes)]
        found += outcome(function, problem, arrays, g, layout, wanted)
        for x, exact in zip(found, expected, strict=True):
            scale = max(abs(y[np.isfinite(y)]).max(initial=4) for y in (exact, *arrays))
            assert_close(x, exact, dtype, 16 * (function == "log_einsum"), scale)
    except Exception as error:
        error.add_note(f"{function} {problem.spec!r} {problem.shapes} {problem.sizes} {layout}")
        raise


def strided_convolution(a, b):
    padded = np.pad(a, [(0, 0), (1, 1), (1, 1), (0, 0)])
    patches = sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2]
    return np.einsum("nyxcuv,muvc->nyxm", patches, b, optimize=True)


EXAMPLES = [  # the shapes are as stored: batch, output, input
    ("einsum", "pq;qr=>pr", [(2, 3), (3, 5), (2, 5)], np.matmul),
    ("einsum", "f->g; n|f => n|g", [(4, 3), (8, 3), (8, 4)], lambda a, b: b @ a.T),
    (
        "einsum",
        "...|v; ...|v => ...|0",
        [(2, 6, 5), (2, 6, 5), (2, 6, 1)],
        lambda a, b: (a * b).sum(2, keepdims=True),
    ),
    ("einsum", "kk=>0", [(4, 4), (1,)], lambda a: a.trace()[None]),
    ("einsum", "k=>kk", [(3,), (3, 3)], np.diag),
    ("einsum", "a...z => z...a", [(2, 3, 4, 5), (5, 3, 4, 2)], lambda a: a.swapaxes(0, 3)),
    ("einsum", "1n|c => n|c", [(3, 4, 5), (4, 5)], lambda a: a[1]),
    ("einsum", "3*t+1 => t", [(9,), (3,)], lambda a: a[[1, 4, 7]]),
    ("einsum", "t => 2*t", [(3,), (6,)], lambda a: np.insert(a, [1, 2, 3], 0)),
    ("outer_sum", "p;q=>p", [(2,), (3,), (2,)], lambda a, b: 3 * a + b.sum()),
    ("einmax", "n|c => n|0", [(8, 10), (8, 1)], lambda a: a.max(1, keepdims=True)),
    ("einsum", "2*t<+k; k => t", [(7,), (3,), (3,)], lambda a, b: np.correlate(a, b)[::2]),
    ("einsum", "t=+k; k => t", [(4,), (3,), (4,)], lambda a, b: np.correlate(a, b, "same")),
    (
        "einsum",
        "n|2*y=+u,2*x=+v,c; u,v,c->m => n|y,x,m",
        [(8, 32, 32, 3), (16, 3, 3, 3), (8, 16, 16, 16)],
        strided_convolution,
    ),
    (
        "tropical",
        "n|2*y<+u,2*x<+v,c; u,v => n|y,x,c",
        [(8, 6, 6, 3), (2, 2), (8, 3, 3, 3)],
        lambda a, b: (a.reshape(8, 3, 2, 3, 2, 3) + b[:, None, :, None]).max((2, 4)),
    ),
]


@pytest.mark.each_device
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[1])
def test_examples(example):
    function, spec, (*shapes, shape), oracle = example
    arrays = whole_numbers(shapes, most=9)
    result = getattr(tx, function)(spec, *map(make, arrays))
    assert result.shape == shape
    assert_same(result, oracle(*arrays), signed_zeros=False)


def check_random(function, notation, seeds):
    for seed in seeds:
        problem = NOTATIONS[notation](seed, ARITY[function])
        arrays = whole_numbers(problem.shapes, seed=seed)
        if function not in ("einsum", "outer_sum") and seed % 3 == 0:
            arrays = [np.where(x == -2, -INF, x) for x in arrays]
        if function == "log_einsum" and seed % 2:
            arrays = [x * 512 for x in arrays]
        wanted = [seed % len(arrays)] if seed % 5 == 0 else None
        check(function, problem, arrays, LAYOUTS[seed // 2 % 4], wanted)


@pytest.mark.each_device
@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("function", ARITY)
def test_random_specs(function, notation):
    check_random(function, notation, some(range(150 if notation == "ocannl" else 60), 3))


@pytest.mark.parametrize("function", ARITY)
def test_random_specs_in_small_pieces(function, monkeypatch):
    monkeypatch.setitem(contraction._PIECE, "cpu", 12)
    check_random(function, "ocannl", range(1000, 1030))


def test_numpys_notation_is_numpys():
    numbers = {c: i for i, c in enumerate(string.ascii_uppercase + string.ascii_lowercase)}
    for seed in range(400):
        problem = numpy_problem(seed)
        arrays = whole_numbers(problem.shapes, "int64", seed)
        expected = np.einsum(problem.spec, *arrays)
        assert_same(tx.einsum(problem.spec, *arrays), expected)
        sides = problem.spec.replace(" ", "").replace("...", ".").replace("->", ",").split(",")
        sublists = [[numbers.get(c, ...) for c in side] for side in sides]
        arguments = [each for pair in zip(arrays, sublists, strict=False) for each in pair]
        assert_same(tx.einsum(*arguments, *sublists[len(arrays) :]), expected)


def test_sublists_may_be_any_sequence():
    a, b = whole_numbers([(2, 3), (3, 4)])
    assert_same(tx.einsum(a, range(2), b, np.array([1, 2]), (2, 0)), (a @ b).T, signed_zeros=False)


@pytest.mark.parametrize(
    ("spec", "shapes", "sizes", "oracle"),
    [
        ("...|...->... => ...|...->...", [(2, 3)], None, lambda a: a),
        ("...|...; ...|... => 0", [(2, 3), (2, 3)], None, lambda a, b: (a * b).sum()[None]),
        ("..v..|..v.. => ..v..", [(2, 3, 2, 3)], None, lambda a: np.einsum("ijij->ij", a)),
        ("...->...; ... => ...->", [(2, 3, 4), (2,)], None, lambda a, b: np.tensordot(b, a, 1)),
        ("...|... => ...", [(2, 3, 4)], {"...batch": [2]}, lambda a: a.sum(0)),
        ("i => ..v..|i", [(2,)], {"..v..": (3, 1)}, lambda a: np.tile(a, (3, 1, 1))),
        ("t+k; t => k", [(6,), (4,)], None, np.correlate),
        ("12 => ", [(2, 3)], None, lambda a: a[1, 2]),
        ("12,i => i", [(13, 3)], None, lambda a: a[12]),
        ("__ => 0", [(2, 3)], None, lambda a: a.sum()[None]),
        ("αβ=>βα", [(2, 3)], None, np.transpose),
        (f"t=+{10**17}*k; k => t", [(4,), (3,)], None, lambda a, b: a * b[1]),
        (f"t=+{10**17}*k; k => t", [(4,), (2,)], None, lambda a, b: a * 0),
    ],
)
def test_corners_of_the_notation(spec, shapes, sizes, oracle):
    arrays = whole_numbers(shapes, "int64", most=9)
    assert_same(tx.einsum(spec, *arrays, sizes=sizes), oracle(*arrays))


def test_the_greatest_rank():
    stack, a = string.ascii_letters[:31], sample("int64", (2,) + (1,) * 29 + (3, 4))
    assert_same(tx.einsum(f"{stack}Z,{stack}Z->{stack}", a, a), (a * a).sum(-1))


PLAIN = {  # by the number of operands
    1: ["ij->j", "iij->i", "ij->ji"],
    2: ["ij,jk->ik", "ij,ij->j", "ij,k->i", "i,k->ki", "kij,kj->ki", "i,k->"],
    3: ["ij,jk,k->i"],
}


def plain_problems(function, **sizes):
    for spec in PLAIN[ARITY[function]] if ARITY[function] else [*PLAIN[1], *PLAIN[2], *PLAIN[3]]:
        yield plain_problem(spec, **{k: n for k, n in sizes.items() if k in spec})


@pytest.mark.each_device(share=0.03)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", ARITY)
def test_dtypes(function, dtype):
    """Integers wrap, and 16-bit floats are rounded once."""
    call = getattr(tx, function)
    if dtype not in ORDERED and function not in ("einsum", "outer_sum"):
        with pytest.raises(TypeError, match=f"{function}: not defined for {dtype}"):
            call(
                "i;i=>i" if ARITY[function] == 2 else "i=>",
                *[tx.ones(2, dtype=dtype)] * ARITY[function],
            )
        return
    result = {"bool": "int64"}.get(dtype, dtype) if ARITY[function] == 2 else dtype
    if function == "log_einsum" and dtype not in FLOATS:
        result = "float32"
    domain = (-9, 9)
    if dtype in INTEGERS and function != "log_einsum":
        domain = max(np.iinfo(dtype).min, -(2**63)), min(np.iinfo(dtype).max, 2**63 - 1)
    for layout, problem in some(
        zip(LAYOUTS * 3, plain_problems(function, i=3, j=70, k=5), strict=False)
    ):
        arrays = [
            np.random.default_rng(i).integers(*domain, shape).astype(dtype)
            if dtype in INTEGERS
            else sample(dtype, shape, domain, i)
            for i, shape in enumerate(problem.shapes)
        ]
        wide = [widened(x.astype(result)) for x in arrays]
        exact = brute_force(function, problem, wide)
        found = call(problem.spec, *(make(x, layout) for x in arrays))
        if result in ("float16", "bfloat16"):
            assert_close(found, exact, result, 0.51, abs(exact) + 0.1)
        else:
            assert_close(found, exact, result, 8, brute_force(function, problem, [*map(abs, wide)]))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int64", "float16", "complex64"])
def test_dtypes_in_windows_and_unwritten_cells(dtype):
    for seed in range(40):
        for function in ("einsum", "einmax")[: 1 + (dtype in ORDERED)]:
            problem = ocannl_problem(seed, ARITY[function])
            arrays = whole_numbers(problem.shapes, dtype, seed)
            found = getattr(tx, function)(problem.spec, *arrays, sizes=problem.sizes)
            assert_close(found, brute_force(function, problem, [*map(widened, arrays)]), dtype, 0)


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_tropical_of_integers_pads_with_a_true_identity(dtype):
    for seed in range(40):
        problem = ocannl_problem(seed, 2)
        exact = brute_force("tropical", problem, whole_numbers(problem.shapes, seed=seed))
        expected = np.full(exact.shape, np.iinfo(dtype).min, dtype)
        expected[exact > -INF] = exact[exact > -INF]
        arrays = whole_numbers(problem.shapes, dtype, seed)
        assert_same(tx.tropical(problem.spec, *arrays, sizes=problem.sizes), expected)
    with pytest.raises(OverflowError, match="tropical: these sums are too large"):
        tx.tropical("t=+k; k => t", np.array([np.iinfo(dtype).max], dtype), np.ones(1, dtype))


@pytest.mark.parametrize("function", ["einsum", "outer_sum"])
def test_complex_gradients(function):
    for seed in range(30):
        problem = ocannl_problem(seed, ARITY[function])
        parts = (whole_numbers(problem.shapes, seed=seed + i) for i in (0, 9))
        check(function, problem, [np.asarray(x + 1j * y) for x, y in zip(*parts, strict=True)])


def test_promotion():
    tenth, half = np.array([0.1]), np.array([3], "float16")
    assert_same(tx.einsum(",i->i", 0.1, np.ones(1)), tenth)
    assert_same(tx.einsum("i,i->i", [0.1], make(np.ones(1))), tenth)
    assert_same(tx.einsum("i,->i", half, 2.0), 2 * half)
    assert_same(tx.tropical(",i->i", 2, make(half)), 2 + half)
    assert_same(tx.outer_sum(",->", 2, 0.5), np.float32(2.5))
    clashing = np.array([2], "uint64"), np.array([-1], "int8")
    assert_same(tx.einsum("i,i,i->i", *clashing, half), -2 * half)
    with pytest.raises(TypeError, match=r"einsum: .*uint64"):
        tx.einsum("i,i", *clashing)


def test_operands_go_straight_to_the_dtype_asked_for():
    large, half = np.array([100_001], "int32"), make(np.array([3], "float16")).requires_grad_()
    result = tx.einsum("i,i,i", large, half, [0.1], dtype="float64")
    assert_close(result.detach(), 30_000.3, "float64", 2)
    result.backward()
    assert_same(half.grad, np.array([10_000], "float16"))
    assert_same(tx.einsum("i->", np.ones(300, "int8"), dtype="int16"), np.int16(300))


@pytest.mark.each_device(share=0.4)
@pytest.mark.parametrize("function", ARITY)
def test_no_combinations_give_the_identity_whatever_the_values(function):
    for empty in "ijk":
        for problem in plain_problems(function, **{"i": 2, "j": 3, "k": 2, empty: 0}):
            if empty in problem.spec:
                check(function, problem, [np.full(shape, NAN) for shape in problem.shapes])


@pytest.mark.parametrize("function", ["einsum", "outer_sum", "tropical", "log_einsum"])
def test_a_padded_window_on_an_empty_axis(function):
    call, identity = getattr(tx, function), 0 if function in ("einsum", "outer_sum") else -INF
    empty, taps = tx.ones(0), tx.ones(3)
    assert call("2*t=+k; k => t", empty, taps).shape == (0,)
    assert call("t; k => t=+k", empty, taps).shape == (0,)
    assert call("t=+k; k => k", empty, taps).tolist() == [identity] * 3


def test_windows_are_copied_rather_than_overlap():
    x = tx.arange(4)
    windows = tx.einsum("t<+k => t,k", x, sizes={"k": 2})
    windows[0, 1] = 9
    assert (windows.tolist(), x.tolist()) == ([[0, 9], [1, 2], [2, 3]], [0, 1, 2, 3])


@pytest.mark.each_device
def test_an_omitted_ellipsis_is_reduced():
    a, b = np.arange(24.0).reshape(2, 3, 4), np.arange(8.0).reshape(2, 1, 4)
    x, y = make(a).requires_grad_(), make(b)
    assert tx.einsum("b...->b", x).tolist() == a.sum((1, 2)).tolist()
    assert tx.einsum(x, [..., 0], [0]).tolist() == a.sum((0, 1)).tolist()
    assert tx.einsum("...i,...i->", x, y[0]).item() == (a * b[0]).sum()
    assert tx.einmax("b...->b", x).tolist() == a.max((1, 2)).tolist()
    assert tx.outer_sum("b...,b...->b", x, y).tolist() == (a + b).sum((1, 2)).tolist()
    assert tx.einsum("b...->b", x.with_names("n", "h", "w")).names == ("n",)
    tx.einsum("b...,b...->b", x, y).sum().backward()
    assert x.grad.tolist() == np.broadcast_to(b, a.shape).tolist()
