"""Every elementwise case over dtypes, layouts, operand kinds and spellings."""

import itertools
import operator

import numpy as np
import pytest
from cases.elementwise import CASES
from devices import some
from support import (
    COMPLEXES,
    DTYPES,
    FLOATS,
    INTEGERS,
    INTEGRAL,
    LAYOUTS,
    assert_close,
    assert_same,
    floating,
    make,
    promoted,
    read,
    sample,
    special_values,
    widened,
)

import tensorx as tx

pytestmark = pytest.mark.each_device

SHAPE = (3, 67)  # whole vectors and a tail at every width


def each(cases):
    return pytest.mark.parametrize("case", list(cases), ids=lambda case: case.name)


def operands(case, dtype, shape=SHAPE):
    return [sample(dtype, shape, case.domain, seed) for seed in range(case.arity)]


def check(case, result, arrays, dtype):
    computing = floating(dtype) if case.gives == "floating" else dtype
    arrays = [array.astype(computing) for array in arrays]
    exact = np.asarray(case.oracle(*(arrays if case.name == "nextafter" else map(widened, arrays))))
    if dtype in COMPLEXES:
        assert_close(result, exact, case.result(dtype), 2 * case.epsilons or 2)
    elif case.epsilons:
        assert_close(result, exact, case.result(dtype), case.epsilons)
    else:
        zero_is_open = case.name in ("maximum", "minimum", "clip", "relu", "sign")
        assert_same(result, exact.astype(case.result(dtype)), signed_zeros=not zero_is_open)


@each(CASES)
def test_values_agree_with_numpy_and_across_layouts(case):
    for dtype in some(case.takes, 2):
        arrays = operands(case, dtype)
        result = case.function(*map(make, arrays))
        check(case, result, arrays, dtype)
        expected = read(result)
        for first, rest in [*zip(LAYOUTS, LAYOUTS, strict=True), *itertools.pairwise(LAYOUTS)]:
            others = [make(array, rest) for array in arrays[1:]]
            assert_same(case.function(make(arrays[0], first), *others), expected)
        for key in [(1, 5), np.s_[:0], np.s_[:, :0], np.s_[:, :3]]:
            assert_same(case.function(*(make(array[key]) for array in arrays)), expected[key])
        rows = [tx.broadcast_to(make(array[0]), SHAPE) for array in arrays]
        assert_same(case.function(*rows), np.broadcast_to(expected[0], SHAPE))


@each(case for case in CASES if case.arity > 1)
def test_operands_broadcast(case):
    for dtype in some(case.takes, 2):
        shapes = [(3, 1), (2, 1, 67), ()]
        arrays = [sample(dtype, shape, case.domain) for shape in shapes[: case.arity]]
        check(case, case.function(*map(make, arrays)), arrays, dtype)


@each(case for case in CASES if case.takes != DTYPES)
def test_other_dtypes_are_refused(case):
    for dtype in set(DTYPES) - set(case.takes):
        with pytest.raises(TypeError, match=f"^{case.name}: .*{dtype}"):
            case.function(*map(make, operands(case, dtype)))


@each(case for case in CASES if not case.epsilons)
def test_special_values(case):
    rounds = ("multiply", "divide", "square", "reciprocal", "sqrt", "sign")
    for dtype in some(case.takes, 2):
        if dtype in COMPLEXES and case.name in rounds:
            continue  # NumPy's infinities are not the standard's
        values = [special_values(dtype)] * case.arity
        if case.name in ("floor_divide", "remainder") and dtype in INTEGERS:
            values[1] = values[1][values[1] != 0]
        arrays = [grid.ravel() for grid in np.meshgrid(*values)]
        if case.name == "floor_divide" and dtype in FLOATS:
            arrays = [array[~np.isinf(arrays[0]) & ~np.isinf(arrays[1])] for array in arrays]
        check(case, case.function(*map(make, arrays)), arrays, dtype)


@each(case for case in CASES if case.name in ("add", "divide", "maximum", "bitwise_xor", "pow"))
def test_mixed_dtypes_are_promoted(case):
    for left, right in some(itertools.product(case.takes, repeat=2), 6):
        arrays = [sample(left, 67, case.domain), sample(right, 67, case.domain, 1)]
        if promoted(left, right) is None:
            with pytest.raises(TypeError, match=f"^{case.name}: .*uint64"):
                case.function(*map(make, arrays))
        else:
            check(case, case.function(*map(make, arrays)), arrays, promoted(left, right))


@each(case for case in CASES if case.arity == 2)
def test_python_scalars_on_either_side(case):
    for dtype in some(case.takes, 2):
        scalar = True if dtype == "bool" else 2 if dtype in INTEGERS else 1.5
        array, same = operands(case, dtype)[0], np.array(scalar).astype(dtype)
        for call in filter(None, [case.function, case.operator]):
            check(case, call(make(array), scalar), [array, same], dtype)
            check(case, call(scalar, make(array)), [same, array], dtype)


@each(CASES)
def test_every_spelling_agrees(case):
    names = list(filter(None, [case.name, case.alias]))
    for dtype in some(case.takes, 2):
        arrays = operands(case, dtype)
        first, *rest = map(make, arrays)
        expected = read(case.function(first, *rest))
        methods = [getattr(owner, name, None) for name in names for owner in (tx, tx.Tensor)]
        for call in filter(callable, [case.operator, *methods]):
            assert_same(call(first, *rest), expected)
        # With an array first it is NumPy's call, whose quotient of integers is float64, and
        # whose complex quotient is rounded at other steps.
        differs = case.name == "divide" and (dtype in INTEGRAL or "complex" in dtype)
        if case.operator and rest and not differs:
            assert_same(case.operator(arrays[0], *rest), expected)
        for layout in LAYOUTS:
            out = make(np.zeros_like(expected), layout)
            assert case.function(first, *rest, out=out) is out
            assert_same(out, expected)
        writers = [getattr(tx.Tensor, f"{name}_", None) for name in names]
        if case.operator and rest:
            writers.append(getattr(operator, f"i{case.operator.__name__.strip('_')}", None))
        for write in filter(None, writers):
            target = make(arrays[0], "stepped")
            if dtype in INTEGRAL and case.gives == "floating":
                with pytest.raises(TypeError, match=f"^{case.name}: cannot write"):
                    write(target, *rest)
                assert_same(target, arrays[0])
            else:
                assert write(target, *rest) is target
                assert_same(target, expected.astype(dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.each_device(share=0.3)
def test_integer_powers_wrap(dtype):
    bases, powers = special_values(dtype), np.array([[0], [1], [5], [127]], dtype)
    assert_same(make(bases) ** make(powers), bases**powers)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("power", [2, 3, 0.5, -1])
@pytest.mark.each_device(share=0.3)
def test_common_powers(dtype, power):
    array = special_values(dtype)
    exact = np.power(widened(array), np.full(array.shape, float(power)))
    assert_close(make(array) ** power, exact, dtype, 2)


def test_alpha_scales_the_second_operand():
    a, b = sample("int32", 67), sample("int32", 67, seed=1)
    assert_same(tx.add(make(a), make(b), alpha=3), a + 3 * b)
    assert_same(make(a).sub(make(b), alpha=0.5), (a - 0.5 * b).astype("float32"))


def test_comparisons_go_by_value():
    assert read(make(np.uint8([0, 255])) > -1).all()
    assert read(make(np.int64([2**63 - 1])) < 2**63).all()
    assert read(make(np.int32([2**24 + 1])) > make(np.float32([2**24]))).all()
    assert_same(make(np.float16([65504, np.inf])) < 70000, [True, False])


def test_clip_keeps_the_dtype():
    array = np.int8([-100, 0, 100])
    assert_same(tx.clip(make(array), -1000, 50), np.int8([-100, 0, 50]))
    assert_same(tx.clip(make(array), make(np.int64([[1], [2]]))), array.clip(np.int8([[1], [2]])))
    assert_same(tx.clip(make(array), max=0.5), np.float32([-100, 0, 0.5]))
    assert_same(tx.clip(make(array)), array)


def test_results_keep_the_axis_order_of_their_inputs():
    x = make(sample("float32", (3, 4)), "transposed")
    assert (x + x).strides == tx.exp(x).strides == (4, 12)


def test_an_integer_beyond_every_float_compares_by_value():
    x = make(np.array([np.finfo(float).max, np.inf, -np.inf]))
    assert_same(x == 10**400, [False, False, False])
    assert_same(x < 10**400, [True, False, True])
    assert_same(x > -(10**400), [True, True, False])


def test_a_list_keeps_the_precision_of_the_tensor_beside_it():
    assert_same(make(np.zeros(1)) + [0.1], [0.1])  # noqa: RUF005
