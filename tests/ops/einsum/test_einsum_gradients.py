"""Contractions that add their operands, where that is hard; and derivatives of higher order."""

import numpy as np
import pytest
from contractions import ARITY, Problem, brute_force, ocannl_problem, plain_problem, window
from support import LAYOUTS, assert_close, assert_same, make, read, sample
from test_einsum import INF, NAN, check, outcome, plain_problems, whole_numbers

import tensorx as tx

PLUS = ["tropical", "log_einsum"]


def product(i, j, k, stack=1):
    return plain_problem("nij,njk->nik", n=stack, i=i, j=j, k=k)


def convolution(t, k, **options):
    """Each cell of the result takes many pairs."""
    plain = plain_problem("t,k->", t=t, k=k)
    spec = f"t; k => t{'=' if options else '<'}+k"
    return Problem(spec, plain.operands, [window("t", "k", plain.labels, **options)], plain.labels)


@pytest.mark.each_device(share=0.3)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "sizes", [(37, 70, 35, 2), (200, 5, 67), (9, 195, 13), (1, 70, 33), (33, 70, 1), (1, 9, 1, 5)]
)
@pytest.mark.parametrize("function", [*PLUS, "widely spread"])
def test_tiles_with_ragged_edges(function, sizes, dtype):
    problem = product(*sizes)
    arrays = [np.where(x < -2, -INF, x) for x in whole_numbers(problem.shapes, dtype, most=4)]
    arrays[0][0, 0], arrays[1][-1, :, -1] = -INF, -INF
    if function not in PLUS:
        function, arrays = "log_einsum", [x * 512 for x in arrays]
    check(function, problem, arrays, LAYOUTS[sum(sizes) % 4])


@pytest.mark.parametrize("function", PLUS)
def test_the_thread_count_changes_nothing(function, restore_threads):
    problem = product(200, 150, 130)
    *arrays, g = (
        sample("float32", shape, (-300, 300)) for shape in [*problem.shapes, (1, 200, 130)]
    )
    found = []
    for count in (1, 3):
        tx.set_num_threads(count)
        found.append(outcome(function, problem, arrays, g))
    for x, y in zip(*found, strict=True):
        assert_same(x, read(y))


def gradients(function, spec, *lists):
    operands = [tx.tensor(x, dtype="float64", requires_grad=True) for x in lists]
    getattr(tx, function)(spec, *operands).sum().backward()
    return [x.grad.tolist() for x in operands]


@pytest.mark.each_device
def test_each_tie_gets_the_whole_gradient():
    assert gradients("einmax", "i=>", [3, 1, 3]) == [[1, 0, 1]]
    assert gradients("tropical", "i;i=>", [3, 1, 2], [0, 1, 1]) == [[1, 0, 1], [1, 0, 1]]
    assert gradients("tropical", "i;j=>", [3, 1, 3], [5, 5, 5]) == [[3, 0, 3], [2, 2, 2]]
    assert gradients("tropical", "i;j=>i+j", [0, 0, -1], [0, 0]) == [[2, 2, 1], [2, 3]]


@pytest.mark.each_device
def test_the_gradient_of_tropical_is_linear_in_the_seed():
    problem = product(35, 37, 33)
    a, b, along, g = whole_numbers([*problem.shapes, problem.shapes[1], (1, 35, 33)])

    def slope(seed):
        of_b = tx.grad(lambda y: (tx.tropical(problem.spec, make(a), y) * seed).sum())(make(b))
        return (of_b * make(along)).sum()

    sums = a[..., None] + b[:, None]
    expected = ((sums == sums.max(2, keepdims=True)) * along[:, None]).sum(2)
    assert_same(tx.grad(slope)(make(g)), expected, signed_zeros=False)


@pytest.mark.parametrize("function", ["einmax", *PLUS])
def test_minus_infinity_alone_has_no_gradient(function):
    problems = [*plain_problems(function, i=17, j=18, k=19)]
    for problem in problems + [convolution(4, 3)] * (function in PLUS):
        arrays = [np.full(problem.shapes[0], -INF), *whole_numbers(problem.shapes[1:])]
        g = np.ones([axis.length for axis in problem.result])
        result, *found = outcome(function, problem, arrays, g)
        assert (read(result) == -INF).all()
        assert not any(read(x).any() for x in found)


@pytest.mark.each_device(share=0.2)
@pytest.mark.parametrize("size", [3, 19])
@pytest.mark.parametrize("special", [(NAN, 1), (1, NAN), (INF, -INF), (-INF, INF), (INF, 1)])
@pytest.mark.parametrize("function", ["einsum", "outer_sum", *PLUS])
def test_nan_and_infinity_reach_only_their_own_cells(function, special, size):
    for problem in (product(size, size, size), convolution(size, size)):
        a, b = whole_numbers(problem.shapes)
        a.flat[0], b.flat[0] = special
        found = getattr(tx, function)(problem.spec, make(a), make(b))
        assert_close(found, brute_force(function, problem, [a, b]), "float64", 16, 8)


def test_nan_propagates_through_einmax():
    assert_same(tx.einmax("ij=>i", np.array([[1, NAN, 2], [1, 3, 2]])), [NAN, 3])
    found = tx.einmax("t,k=>t+k", np.array([[1, NAN], [5, 3]]))
    assert_same(found, [1, NAN, 3])


@pytest.mark.parametrize("function", PLUS)
def test_gradients_at_infinity(function):
    for problem in (product(17, 18, 19), convolution(5, 4)):
        a, b = whole_numbers(problem.shapes)
        a.flat[:2] = INF
        check(function, problem, [a, b])


@pytest.mark.each_device(share=0.2)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("spread", [1, 10, 30, 100, 300, 1e4, 1e30])
def test_log_einsum_is_accurate_at_any_spread(spread, dtype):
    """The bounds are what rounding the sums a + b would cost."""
    for problem in (product(20, 30, 25), convolution(20, 9)):
        arrays = [sample(dtype, s, (-spread, spread), i) for i, s in enumerate(problem.shapes)]
        g = np.ones([axis.length for axis in problem.result], dtype)
        exact = brute_force("log_einsum", problem, [x.astype(np.longdouble) for x in arrays], g)
        result, *found = outcome("log_einsum", problem, arrays, g)
        assert_close(result, exact[0], dtype, 2, spread + 2)
        for x, gradient in zip(found, exact[1:], strict=True):
            assert_close(x, gradient, dtype, 2, min(spread + 2, 1e4) * gradient.max())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_log_einsum_where_the_peaks_do_not_meet(dtype):
    def of(a, b):
        return tx.log_einsum("i,i", np.array(a, dtype), np.array(b, dtype)).item()

    most = np.finfo(dtype).max
    assert of([0, -5000], [-5000, 0]) == pytest.approx(
        np.log(2) - 5000, rel=float(np.finfo(dtype).eps)
    )
    assert of([most, -INF], [-INF, most]) == -INF
    assert of([most, 0], [-most, -INF]) == 0
    assert of([most, 0], [0, most]) == most


def test_small_terms_are_not_lost_among_overlapping_windows():
    """Each alone is below the result's rounding."""
    a, b = np.full(300, 990, "float32"), np.zeros(300, "float32")
    a[150] = 1001
    exact = brute_force("log_einsum", convolution(300, 300), [a.astype(float), b.astype(float)])
    assert_close(tx.log_einsum("t; k => t+k", a, b), exact, "float32", 1)


def test_the_shares_of_huge_equal_terms_add_up_to_one():
    assert gradients("log_einsum", "i;i=>", [-1e30] * 2, [0, 0]) == [[0.5, 0.5]] * 2
    assert gradients("log_einsum", "i;j=>i+j", [-1e30] * 2, [0, 0]) == [[1.5, 1.5]] * 2


def check_two_orders(function, problem, arrays):
    def loss(*operands):
        result = getattr(tx, function)(problem.spec, *operands, sizes=problem.sizes)
        return tx.where(result == -INF, 0, result).sin().sum()

    operands = [make(x) for x in arrays]
    assert tx.autograd.gradcheck(loss, operands)
    assert tx.autograd.gradcheck(tx.grad(loss, tuple(range(len(arrays)))), operands)
    return loss


@pytest.mark.parametrize("function", ARITY)
def test_random_specs_against_finite_differences(function):
    problems = (ocannl_problem(seed, ARITY[function]) for seed in range(90))
    small = [each for each in problems if 4 <= sum(map(np.prod, each.shapes)) <= 12]
    assert len(small) >= 6
    for problem in small[:6]:
        arrays = [sample("float64", s, (-1, 1), i) for i, s in enumerate(problem.shapes)]
        check_two_orders(function, problem, arrays)


@pytest.mark.parametrize("gap", [0, 1000, INF])
@pytest.mark.parametrize("problem", [product(2, 3, 2), convolution(3, 2, padded=True)])
@pytest.mark.parametrize("function", PLUS)
def test_three_orders_against_finite_differences(function, problem, gap):
    a, b = (sample("float64", shape, (-1, 1), i) for i, shape in enumerate(problem.shapes))
    if a.ndim > 1:  # the greatest of a row never meets the greatest of a column
        a[..., 0] -= gap
        b[:, 1:] -= gap
    else:
        a[0] -= gap
    loss = check_two_orders(function, problem, [a, b])
    second = tx.grad(lambda x, y: tx.grad(loss)(x, y).square().sum(), (0, 1))
    assert tx.autograd.gradcheck(second, [make(a), make(b)])


@pytest.mark.parametrize("function", ARITY)
def test_half_floats_have_gradients(function):
    for problem in plain_problems(function, i=3, j=9, k=5):
        arrays = whole_numbers(problem.shapes, "float16")
        g = np.ones([axis.length for axis in problem.result], "float16")
        exact = brute_force(function, problem, [x.astype(float) for x in arrays], g)
        for x, expected in zip(outcome(function, problem, arrays, g), exact, strict=True):
            assert_close(x, expected, "float16", 0.51)
