"""Every differentiable operation against finite differences, to the second order."""

import numpy as np
import pytest
from cases import arranging, elementwise, gradients, numerical, reductions, structure
from devices import some
from support import COMPLEXES, FLOATS, make, read, sample

import tensorx as tx
from tensorx.autograd import gradcheck

pytestmark = pytest.mark.each_device(share=0.04)
by_name = {"ids": lambda case: case.name}


def flat(value):
    if isinstance(value, tx.Tensor):
        return [value] if value.dtype.kind in "fc" else []
    return [x for item in value for x in flat(item)]


def check(function, arrays, layout="contiguous"):
    """The second order is that of a gradient which also depends on the weights of the results."""
    inputs = [make(array, layout) for array in arrays]

    def results(*operands):
        return flat(function(*operands))

    def slopes(*operands):
        def loss(*x):
            terms = [
                (y * (make(sample(y.dtype.name, y.shape, (-1, 1), 7)) + y / 4)).real.sum()
                for y in results(*x)
            ]
            return sum(terms)

        return tx.grad(loss, range(len(operands)))(*operands)

    with tx.defaults(dtype="float64"):
        assert gradcheck(results, inputs, atol=1e-7, rtol=1e-6)
        assert gradcheck(slopes, inputs, atol=1e-6, rtol=1e-5)


def dtypes_of(takes):
    return some([dtype for dtype in ("float64", "complex128") if dtype in takes])


FLOATING = [case for case in elementwise.CASES if case.gives != "bool" and "float64" in case.takes]


@pytest.mark.parametrize("case", FLOATING, **by_name)
def test_elementwise(case):
    shapes = [(2, 2), (2,), (2, 1)][: case.arity]
    for dtype in dtypes_of(case.takes):
        arrays = [sample(dtype, shape, case.domain, seed) for seed, shape in enumerate(shapes)]
        if case.name == "where":
            check(lambda a, b: tx.where([True, False], a, b), arrays[1:])
        elif case.name != "nextafter" or dtype == "float64":
            check(case.function, arrays, "transposed")


@pytest.mark.cpu_only
@pytest.mark.parametrize("case", [case for case in FLOATING if case.name != "where"], **by_name)
def test_elementwise_in_other_dtypes_and_with_scalars(case):
    for dtype in set(case.takes) & {*FLOATS, *COMPLEXES}:
        wide = "complex128" if dtype in COMPLEXES else "float64"
        x = make(sample(dtype, 5, case.domain))
        others = [1.25, 1.75][: case.arity - 1]
        slope = tx.grad(lambda y, others=others: case.function(y, *others).real.sum())
        found, exact = slope(x), read(slope(x.astype(wide)))
        assert found.dtype == x.dtype
        error = np.abs(read(found.astype(wide)) - exact)
        assert (error <= 8 * tx.finfo(dtype).eps * np.maximum(np.abs(exact), 1)).all()


@pytest.mark.parametrize(
    "case", [case for case in reductions.CASES if case.result("float64") == "float64"], **by_name
)
def test_reductions(case):
    for dtype in dtypes_of(case.takes):
        check(
            lambda x: [
                case.function(x, axis=axis, keepdims=keepdims, **case.options)
                for axis, keepdims in [(None, False), (1, True), ((0, 2), False)]
            ],
            [sample(dtype, (2, 2, 2), case.domain)],
            "stepped",
        )


@pytest.mark.parametrize("case", [c for c in arranging.CASES if c.name != "nonzero"], **by_name)
def test_arranging(case):
    def few(x):  # of the results, some of which are large
        return [y.flatten()[:: y.size // 40 + 1] for y in flat(case.result(x))]

    check(few, [sample("float64", (2, 3, 4), (-2, 2))])


@pytest.mark.parametrize(
    "row", [row for row in structure.VIEWS if "_like" not in row[0]], ids=lambda row: row[0]
)
def test_views(row):
    name, arguments, _ = row
    check(lambda x: getattr(tx, name)(x, *arguments), [sample("float64", (2, 1, 3, 4))], "reversed")


@pytest.mark.parametrize("case", gradients.CASES + numerical.CASES, **by_name)
def test_expressions(case):
    for dtype in some(["float64", "complex128"][: 1 + case.complex]):
        check(case, [sample(dtype, shape, (-2, 2), seed) for seed, shape in enumerate(case.shapes)])


# These give no floating tensor that depends on a tensor's values.
WITHOUT_GRADIENT = """
    Generator Tensor allclose arange argsort autograd bernoulli_ can_cast defaults empty empty_cache
    empty_like eye fftfreq finfo from_dlpack get_num_threads grad iinfo isclose isdtype isin
    linspace load logspace manual_seed matrix_rank meanall nanargmax nanargmin no_grad normall ones
    ones_like rand randint randn randperm result_type rfftfreq save scope searchsorted set_defaults
    set_num_threads show_config stdall stop_gradient topp value_and_grad varall zeros zeros_like
    broadcast_shapes DType Device SparseTensor TensorSpec checked fuse load_metadata
    cond jit scan while_loop LinAlgError
    checkpoint enable_grad vjp jvp vmap jacfwd jacrev hessian
"""
CONTRACTIONS = "einmax einsum log_einsum outer_sum tropical"  # in test_einsum_gradients.py


@pytest.mark.cpu_only
def test_every_function_has_a_gradient_case():
    covered = {case.name for case in elementwise.CASES + reductions.CASES + arranging.CASES}
    covered |= {case.alias for case in elementwise.CASES} | {row[0] for row in structure.VIEWS}
    covered = covered.union(
        WITHOUT_GRADIENT.split(), *(case.words for case in gradients.CASES + numerical.CASES)
    )
    covered |= set(CONTRACTIONS.split())
    for module in (tx, tx.linalg, tx.fft, tx.nn):
        functions = {n for n in module.__all__ if n[0] != "_" and callable(getattr(module, n))}
        assert functions - covered == set()
