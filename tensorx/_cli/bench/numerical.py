"""The benchmarks of the numerical functions. NumPy's column uses SciPy where that is the faster."""

from functools import partial

from tensorx._cli.bench.case import Group, Operation
from tensorx._cli.bench.sizes import LARGE, MEDIUM, SMALL
from tensorx._cli.dtypes import COMPLEX

_BOTH_FLOATS = ("float32", "float64")
_real = partial(Operation, allowed=_BOTH_FLOATS)
_sparse = partial(_real, form="sparse", overrides={"jax": None})


def _transform(name: str, shapes: str, sizes: tuple[int, ...], quick: bool = False) -> Operation:
    function = name.partition(".")[0]
    arguments = "a, axis=0" if name.endswith("columns") else "a"
    allowed = _BOTH_FLOATS if function == "rfft" else COMPLEX
    overrides = {
        "numpy": f"scipy.fft.{function}({arguments}, workers=workers)",
        "torch": f"xp.fft.{function}({arguments.replace('axis', 'dim')})",
    }
    expression = f"xp.fft.{function}({arguments})"
    return Operation(
        name, expression, shapes, allowed, allowed, sizes, quick=quick, overrides=overrides,
        cuda_sizes=(LARGE,),
    )  # fmt: skip


def _matrices(name: str, call: str, shapes: str, quick: bool = False) -> Operation:
    stacked = shapes.startswith("n/")
    return Operation(
        name, call.replace("la.", "xp.linalg."), shapes, (*_BOTH_FLOATS, *COMPLEX),
        ("float32",) if stacked else _BOTH_FLOATS, (4 * SMALL,), quick=quick, form="definite",
        cuda_sizes=(4 * MEDIUM,),
    )  # fmt: skip


def _special(name: str) -> Operation:
    scipy = f"scipy.special.{name}(a)"
    overrides = {"numpy": scipy, "jax": scipy}
    return _real(name, f"xp.special.{name}(a)", "n", positive=True, overrides=overrides)


# fmt: off
_FFT = (
    _transform("fft", "n", (MEDIUM, 256, 10007)),
    _transform("fft.rows", "s,s", (MEDIUM,), quick=True),
    _transform("fft.columns", "s,s", (MEDIUM,)),
    _transform("fft2", "s,s", (MEDIUM,)),
    _transform("rfft", "n", (MEDIUM,)),
    _transform("rfft.400", "n/400,400", (MEDIUM,)),
)

_LINALG = (
    _matrices("solve", "la.solve(a, b)", "s,s s,1", quick=True),
    _matrices("inv", "la.inv(a)", "s,s"),
    _matrices("cholesky", "la.cholesky(a)", "s,s"),
    _matrices("qr", "abs(la.qr(a)[1])", "s,s"),
    _matrices("eigh", "la.eigh(a)[0]", "s,s"),
    _matrices("svd", "la.svd(a)[1]", "s,s"),
    _matrices("solve.3x3", "la.solve(a, b)", "n/9,3,3 n/9,3,1"),
    _matrices("inv.3x3", "la.inv(a)", "n/9,3,3"),
    _matrices("eigh.3x3", "la.eigh(a)[0]", "n/9,3,3"),
    _matrices("svd.3x3", "la.svd(a)[1]", "n/9,3,3"),
    _matrices("cholesky.12x12", "la.cholesky(a)", "n/144,12,12"),
    _matrices("svd.12x12", "la.svd(a)[1]", "n/144,12,12"),
)

_SPARSE = (
    _sparse("spmv", "a @ b", "n/10,10 n/10", dtypes=_BOTH_FLOATS, quick=True),
    _sparse("spmv.left", "b @ a", "n/10,10 1,n/10"),
    _sparse("spmm", "a @ b", "n/10,10 n/10,16"),
    _sparse("spgemm", "(a @ a) @ b", "n/10,10 n/10", sizes=(4 * SMALL,)),
)

_STATISTICS = (
    _real("median", "xp.median(a)", "n", quick=True,
          overrides={"torch": "a.quantile(0.5)", "jax": None}, largest_size=LARGE),
    _real("quantile.rows", "xp.quantile(a, 0.9, axis=1)", "s,s",
          overrides={"torch": "a.quantile(0.9, 1)", "jax": None}, largest_size=LARGE),
    _real("histogram", "xp.histogram(a, 128, (-2, 2))[0]", "n",
          overrides={"torch": "a.histc(128, -2, 2)"}),
    Operation("bincount", "xp.bincount(a)", "n", ("int32", "int64"), ("int64",), positive=True,
              overrides={"jax": None}),
    _real("convolve", "xp.convolve(a, b)", "n 64", overrides={"torch": None}),
    _real("cov", "xp.cov(a)", "64,n/64"),
    _special("gammaln"),
    _special("erfc"),
    _special("log_ndtr"),
    _special("i0"),
)
# fmt: on

NUMERICAL_GROUPS = (
    Group("fft", None, _FFT, hardware_bound=False),
    Group("linalg", None, _LINALG, hardware_bound=False),
    Group("sparse", None, _SPARSE, hardware_bound=False, host_only=True),
    Group("statistics", None, _STATISTICS, hardware_bound=False, host_only=True),
)
