"""What the contractions refuse and how they say so, and that their costs stay bounded."""

import functools
import itertools
import random
import re
import string
import sys

import numpy as np
import pytest
from contractions import numpy_problem, ocannl_problem
from support import assert_same, sample

import tensorx as tx
from tensorx._backends.cpu import backend
from tensorx._cli.bench.memory import peak_growth
from tensorx._ops.einsum import binding, contraction, pairing, parser


def refusal(spec, *shapes, **options):
    with pytest.raises(ValueError, match=r"^einsum: ") as caught:
        tx.einsum(spec, *map(tx.ones, shapes), **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("marked", "shapes", "problem"),  # the fault is just after the ^
    [
        ("ij,j^$->i", [], "expected a letter or '...', not '$'"),
        ("i^.j", [], "expected a letter or '...', not '.'"),
        ("...i^...", [], "one '...' at most"),
        ("i->i^->i", [], "expected the end, not '->'"),
        ("ij->i^i", [], "'i' is repeated in the result"),
        ("ij->^k", [], "'k' is in no operand"),
        ("i^i", [(1, 3)], "'i' is both 1 and 3"),
        ("a|b^|c => a", [], "expected ';' or '=>', not '|'"),
        ("a => a^; b", [], "expected the end, not ';'"),
        ("a => a ^=> a", [], "expected the end"),
        ("a ^b, c => a", [], "expected a comma between axes, not 'b'"),
        ("a,^,b => a", [], "expected an axis, not ','"),
        ("a =>a,^", [], "expected an axis, not the end"),
        ("...a^..v.. => a", [], "one row variable at most"),
        ("^0*t => t", [], "must be 1 or more"),
        ("t+^0*k => t", [], "must be 1 or more"),
        ("2*t+^2 => t", [], "the offset must be below the stride, 2"),
        ("t<^k => t", [], "expected '+' after '<'"),
        ("t=+2 ^=> t", [], "expected '*' and the window's axis"),
        (f"a,^{'9' * 19} => a", [], "at most 18 digits"),
        ("a^3 => a", [(2, 3)], "position 3 is not in axis 1 of operand 0, of size 3"),
        ("^2*t => t", [(5,)], "the stride 2 of 't' does not divide axis 0 of operand 0, of size 5"),
        ("^2*t<+k; k => t", [(8,), (3,)], "span 3, 2 apart, do not tile axis 0 of operand 0"),
        ("^t+k; k => t", [(2,), (3,)], "do not tile"),
        ("^t+2*k; t => k", [(6,), (3,)], "no size of 'k' gives 3 windows"),
        ("^t+k => t", [(6,)], "nothing gives the size of 'k'; pass it in sizes="),
        ("^t+k; k => t", [(6,), (0,)], "'k' is the size of a window, so it cannot be 0"),
        ("t; k => ^t+k", [(0,), (2,)], "'t' counts windows without padding, so it cannot be 0"),
        ("i => i^j", [(2,)], "nothing gives the size of 'j'"),
        ("i => ^...i", [(2,)], "this row variable is in no operand"),
        ("...|^... => ...", [(2, 3)], "nothing says how to share the axes of operand 0"),
        ("i; ^i => i", [(2,), (2, 2)], "operand 1 has the shape (2, 2), not 1 axis"),
        ("^ij...->i", [(2,)], "operand 0 has the shape (2,), not 2 axes or more"),
        ("^..v..|..v.. => 0", [(2,)], "not 0 axes and a multiple of 2"),
        ("..v..; ^..v..i => i", [(2, 3), (2, 3)], "not 3 axes; '..v..' has 2 in operand 0"),
        ("... => ...^0", [(1,) * 32], "at most 32 dimensions"),
        ("..., ^t=+t => t", [(1,) * 32], "a window counts as two"),
    ],
)
def test_a_bad_spec_points_at_the_place(marked, shapes, problem):
    spec, at = marked.replace("^", ""), marked.index("^")
    first, *picture = refusal(spec, *shapes or [()]).splitlines()
    assert problem in first and first.endswith(f", at position {at}:")
    assert picture == [f"  {spec}", f"  {' ' * at}^"]


def test_only_the_surroundings_of_a_fault_are_shown():
    _, shown, caret = refusal("i\n" * 900 + "$" + "j" * 900, ()).splitlines()
    assert len(shown) < 130 and shown[caret.index("^")] == "$"


@pytest.mark.parametrize(
    ("spec", "shapes", "sizes", "label", "first", "second"),
    [
        ("ij,jk", [(2, 3), (4, 5)], None, "j", (3, 1, 0), (4, 0, 1)),
        ("i,i,i", [(1,), (2,), (3,)], None, "i", (2, 0, 1), (3, 0, 2)),
        ("i;i=>i", [(1,), (3,)], None, "i", (1, 0, 0), (3, 0, 1)),
        ("kk=>k", [(2, 3)], None, "k", (2, 0, 0), (3, 1, 0)),
        ("f->g; f => g", [(2, 3), (2,)], None, "f", (3, 1, 0), (2, 0, 1)),
        ("2*row; row => row", [(6,), (4,)], None, "row", (4, 0, 1), (3, 0, 0)),
        ("..v..;..v..=>0", [(2, 3), (4, 3)], None, "..v..[-2]", (2, 0, 0), (4, 0, 1)),
        ("i=>i", [(2,)], {"i": 3}, "i", "3 in sizes=", (2, 0, 0)),
    ],
)
def test_a_conflict_names_the_label_both_sizes_and_their_origins(
    spec, shapes, sizes, label, first, second
):
    first, second = (
        each if isinstance(each, str) else "{} in axis {} of operand {}".format(*each)
        for each in (first, second)
    )
    assert f"{label!r} is {first}, but {second}," in refusal(spec, *shapes, sizes=sizes)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: tx.einsum("i,i", x), ValueError, "einsum: 'i,i' is for 2 operands, not 1"),
        (lambda x: tx.tropical("i=>", x, x), ValueError, "tropical: 'i=>' is for 1 operand, not 2"),
        (lambda x: tx.einsum("i"), ValueError, "einsum: there are no operands"),
        (lambda x: tx.einsum(x), TypeError, "einsum: expected a spec"),
        (lambda x: tx.einsum(None, x, x), TypeError, "einsum: "),
        (lambda x: tx.einsum(x, [52]), ValueError, "einsum: a subscript must be from 0 to 51"),
        (lambda x: tx.einsum(x, [0.5]), TypeError, "einsum: a subscript"),
        (lambda x: tx.einsum(x, range(10**15)), ValueError, "einsum: 1000000000000000 subscripts"),
        (lambda x: tx.einmax(b"i", x), TypeError, "einmax: the spec must be text, not bytes"),
        (lambda x: tx.outer_sum("i,i", x, None), TypeError, "outer_sum: "),
        (lambda x: tx.log_einsum("i,i", "ab", x), TypeError, "log_einsum: "),
        (lambda x: tx.einsum("i", x * 1j, dtype="float32"), TypeError, "einsum: "),
        (lambda x: tx.einsum("i=>ij", x, sizes=[2]), TypeError, "einsum: sizes must be a dict"),
        (lambda x: tx.einsum("i=>ij", x, sizes={"j": 1.5}), TypeError, "einsum: "),
        (lambda x: tx.einsum("i=>ij", x, sizes={"j": -1}), ValueError, "einsum: "),
        (lambda x: tx.einsum("i=>i", x, sizes={"j": 1}), ValueError, "einsum: sizes= has 'j'"),
        (lambda x: tx.einsum("i", x, sizes={"i": 1}), ValueError, "einsum: sizes= is only for"),
        (lambda x: tx.einsum("i=>ij", x, sizes={"j": 2**62}), ValueError, "einsum: "),
        (lambda x: tx.einmax("i=>ij", x, sizes={"j": 2**55}), MemoryError, "einmax: "),
        (lambda x: tx.einmax(f"i=>{'9' * 18}*i", x.tile(9)), ValueError, "einmax: "),
    ],
)
def test_bad_arguments(call, kind, message):
    with pytest.raises(kind, match=f"^{re.escape(message)}"):
        call(tx.ones(2))


PIECES = [*"ijk_012,;|*+<=. -$é²\n\0", "=>", "->", "...", "..v..", "row", "=+", "<+"]


def check_garbage(seeds):
    outcomes = set()
    for seed in seeds:
        rng = random.Random(seed)
        problem = rng.choice((numpy_problem, ocannl_problem))(seed % 300)
        text, operands = list(problem.spec), list(map(tx.ones, problem.shapes))
        for _ in range(rng.choice((1, 1, 1, 2, 3, 30))):
            at = rng.randint(0, len(text))
            text[at : at + rng.randint(0, 2)] = rng.sample(PIECES, rng.randint(0, 1))
        function = rng.choice(
            [tx.einsum, *{1: [tx.einmax], 2: [tx.tropical]}.get(len(operands), [])]
        )
        try:
            outcomes.add(type(function("".join(text), *operands, sizes=problem.sizes)))
        except ValueError as error:
            assert re.match(rf"{function.__name__}: .*(at position|sizes=|is for)", str(error))
            outcomes.add(type(error))
    assert outcomes == {tx.Tensor, ValueError}


def test_garbage_is_only_ever_a_value_error():
    check_garbage(range(3000))


@pytest.mark.parametrize("piece", PIECES)
def test_garbage_of_the_greatest_length(piece):
    for start, end in itertools.product(("", "..", "a,"), ("$", "=>$")):
        assert "at position" in refusal(start + piece * (4090 // len(piece)) + end, ())


def test_a_spec_has_a_greatest_length():
    assert tx.einsum("i".ljust(4096), tx.ones(2)).shape == (2,)
    assert "at most 4096 characters, not 4097" in refusal("i".ljust(4097), 2)


def test_plans_are_kept_but_not_without_bound():
    x = tx.ones(2000)
    for size in range(1, 1100):
        tx.einsum("i,i,i".ljust(size), x[:size], x[:size], x[:size])
    caches = (parser.parse, binding.bind, contraction._order, pairing.pair_up)
    before = [cache.cache_info() for cache in caches]
    assert all(info.currsize == info.maxsize <= 1024 for info in before)
    tx.einsum("i,i,i".ljust(size), x[:size], x[:size], x[:size])
    assert [cache.cache_info().misses for cache in caches] == [info.misses for info in before]


@pytest.mark.parametrize("count", [4, 6, 8, 14, 51, 300])
def test_a_long_chain_in_any_order(count):
    """Every order of them, or every combination, would be too many to try."""
    matrices = sample("int64", (count, 3, 3))
    order = random.Random(count).sample(range(count), count)
    spec = f"{';'.join(f'a{i},a{i + 1}' for i in order)} => a0,a{count}"
    assert_same(tx.einsum(spec, *matrices[order]), functools.reduce(np.matmul, matrices))


def test_as_many_operands_as_a_spec_can_hold():
    x = tx.tensor([1, -1])
    assert tx.einsum(",".join("i" * 2047) + "->i", *[x] * 2047).tolist() == [1, -1]
    pairs = list(map("".join, itertools.combinations(string.ascii_letters[:12], 2)))
    assert tx.einsum(",".join(pairs), *[tx.ones((2, 2))] * len(pairs)).item() == 2**12


def test_sizes_pass_along_a_chain_of_windows():
    spec = "".join(f"a{i + 1}+a{i};" for i in reversed(range(200))) + "a0 => 0"
    assert tx.einsum(spec, *[tx.ones(1)] * 201).tolist() == [1]


def growth(work):
    tx.empty_cache()
    grown = peak_growth(work)
    if backend.SANITIZED:
        pytest.skip("the work ran, but the sanitizer holds on to freed memory")
    return grown


needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
SQUARES, VECTORS = [(320, 320)] * 2, [(9000,), (4000,)]  # outer products of over 128 MB


@needs_linux
@pytest.mark.parametrize(
    ("function", "spec", "shapes"),
    [
        *itertools.product(["einsum", "outer_sum", "tropical", "log_einsum"], ["ij,jk"], [SQUARES]),
        *itertools.product(["einsum", "tropical", "log_einsum"], ["t=+k; k => t"], [VECTORS]),
        *itertools.product(["einsum", "tropical"], ["t; k => t+k"], [[(90_000,), (400,)]]),
        ("log_einsum", "t; k => t+k", [(50_000,), (300,)]),
        ("einsum", "t; t; k => t+k", [(90_000,), (90_000,), (400,)]),
        ("tropical", "i,j->", VECTORS),
        ("einsum", "i,j,i,j", VECTORS * 2),
    ],
)
def test_no_outer_product_is_built(function, spec, shapes):
    arrays = [sample("float32", shape, (-300, 300), i) for i, shape in enumerate(shapes)]
    last = tx.tensor(arrays.pop(), requires_grad=True)
    assert growth(lambda: getattr(tx, function)(spec, *arrays, last).sum().backward()) < 40e6


@needs_linux
@pytest.mark.parametrize("function", [tx.tropical, tx.log_einsum])
def test_nor_for_second_derivatives(function):
    a, b = (tx.tensor(sample("float32", (256, 256), (-300, 300), i)) for i in range(2))
    slope = tx.grad(lambda x: function("ij,jk", x, b).square().sum())
    assert growth(lambda: tx.grad(lambda x: slope(x).square().sum())(a)) < 20e6


@needs_linux
def test_windows_on_lent_memory_are_not_saved_whole():
    signal, taps = np.ones(12_999, "float32"), tx.ones(4000, requires_grad=True)
    assert growth(lambda: tx.einsum("t+k; k => t", signal, taps).sum().backward()) < 40e6
    assert taps.grad.tolist() == [9000] * 4000
