"""The table of benchmarks. `Operation` explains the columns.

Saved runs are matched by name, so an operation whose work changes needs a new name.
"""

from functools import partial

from tensorx._cli.bench.case import Group, Operation
from tensorx._cli.bench.numerical import NUMERICAL_GROUPS
from tensorx._cli.bench.sizes import LARGE, MEDIUM, SMALL, TINY
from tensorx._cli.dtypes import ALL, COMPLEX, FLOATS, INEXACT, INTEGERS, REALS

_ALL_MEMORY_LEVELS = (MEDIUM, SMALL, LARGE)  # the last-level cache, a core's own cache, main memory
_BOTH_FLOATS = ("float32", "float64")
_ORDERED = ("bool", *REALS)

# JAX hands Python objects to NumPy, so it would only repeat that column.
_NO_JAX = {"jax": None}
_convert = partial(Operation, allowed=ALL, form="list", overrides=_NO_JAX)
_tiny = partial(Operation, sizes=(TINY,), cuda_sizes=(TINY,))
_reduce = partial(Operation, sizes=(4 * MEDIUM,))
_program = partial(Operation, allowed=_BOTH_FLOATS)

_FROM_LIST = "xp.asarray(a, dtype=dtype)"
_TOP = "xp.sort(xp.partition(a, -1 - a.shape[1] // 128)[:, -1 - a.shape[1] // 128:])[:, ::-1]"
_RENORM = "a * xp.minimum(1, 1 / (xp.linalg.{}(a, axis=1, keepdims=True) + 1e-7))"


def _with_device_argument(call: str) -> dict[str, str]:
    return dict.fromkeys(("tensorx", "torch"), f"{call[:-1]}, device=device)")


def _without_grad(reference: str) -> dict[str, str | None]:
    return {"numpy": None, "reference": reference}


def _cast(target: str, sources: tuple[str, ...], default: str) -> Operation:
    return Operation(
        f"cast.{target}",
        f"a.astype(xp.{target})",
        "n",
        allowed=tuple(source for source in sources if source != target),
        dtypes=(default,),
        overrides={"torch": f"a.to(xp.{target})"},
    )


# fmt: off
_CONVERT = (
    _convert("list", _FROM_LIST, "n", quick=True, sizes=(SMALL, TINY, MEDIUM),
             dtypes=("float32", "float64", "int64", "complex64", "bool")),
    _convert("list.nested", _FROM_LIST, "s,s", quick=True, dtypes=("int32", "float32"),
             sizes=(SMALL, MEDIUM)),
    _convert("list.points", _FROM_LIST, "n/3,3", sizes=(SMALL,)),
    _convert("list.deep", _FROM_LIST, "n/256,4,4,4,4", sizes=(SMALL,)),
    _convert("list.inferred", "xp.asarray(a)", "n", quick=True, sizes=(SMALL,),
             allowed=("bool", "int64", "float32", "complex64"), dtypes=("float32", "int64")),
    _convert("list.real", _FROM_LIST, "n", input_dtype="float64", sizes=(SMALL,),
             allowed=COMPLEX, dtypes=("complex64",)),
    _convert("list.arrays", _FROM_LIST, "n/128,128", form="list of arrays",
             overrides={**_NO_JAX, "torch": None}),
    _convert("tolist", "a.tolist()", "s,s", form="tensor", quick=True, sizes=(SMALL, MEDIUM),
             dtypes=("float32", "int64")),
)

_TINY = (
    _tiny("add", "a + b", "s,s s,s", quick=True),
    _tiny("multiply.scalar", "a * 3", "s,s"),
    _tiny("less", "a < b", "s,s s,s", REALS),
    _tiny("exp", "xp.exp(a)", "s,s", INEXACT),
    _tiny("sum", "a.sum()", "s,s", ALL, quick=True),
    _tiny("matmul", "a @ b", "s,s s,s", quick=True),
    _tiny("slice", "a[1:, ::2]", "s,s", ALL, quick=True),
    _tiny("transpose", "a.T", "s,s", ALL),
    _tiny("reshape", "a.reshape((-1,))", "s,s", ALL),
    _tiny("zeros", "xp.zeros(a.shape, dtype=dtype)", "s,s", ALL,
          cuda_overrides=_with_device_argument("xp.zeros(a.shape, dtype=dtype)")),
    _tiny("asarray", "xp.asarray(a)", "s,s", tuple(name for name in ALL if name != "bfloat16"),
          form="array", overrides=_NO_JAX, cuda_overrides=_with_device_argument("xp.asarray(a)")),
)

_ELEMENTWISE = (
    Operation("add", "a + b", "n n", quick=True, sizes=_ALL_MEMORY_LEVELS,
              dtypes=("float32", "float64", "float16", "bfloat16", "int32", "uint8")),
    Operation("add.out", "xp.add(a, b, out=c)", "n n n", sizes=(MEDIUM, LARGE), in_place=True,
              overrides=_NO_JAX),
    Operation("add.row", "a + b", "s,s s", quick=True),
    Operation("add.column", "a + b", "s,s s,1"),
    Operation("add.outer", "a + b", "s,1 s"),
    Operation("add.transposed", "a + b.T", "s,s s,s", quick=True),
    Operation("add.strided", "a[:, 0] + b[:, 1]", "n,2 n,2"),
    Operation("add.reversed", "a + b[::-1]", "n n", overrides={"torch": "a + b.flip(0)"}),
    Operation("copy.transposed", "a.T.copy()", "s,s", ALL, ("float32", "float16"),
              overrides={"torch": "a.T.contiguous()"}),
    Operation("multiply", "a * b", "n n", dtypes=("float32", "complex64", "int64")),
    Operation("multiply.scalar", "a * 3", "n"),
    Operation("multiply.points", "a * b", "n/3,3 3"),
    Operation("divide", "a / b", "n n", INEXACT, positive=True),
    Operation("floor_divide", "a // 10", "n", REALS, dtypes=("int32",)),
    Operation("bitwise_xor", "a ^ b", "n n", ("bool", *INTEGERS), dtypes=("uint32",)),
    Operation("less", "a < b", "n n", REALS),
    Operation("maximum", "xp.maximum(a, b)", "n n", REALS),
    Operation("where", "xp.where(a < b, a, b)", "n n", REALS, quick=True),
    Operation("abs", "xp.abs(a)", "n", dtypes=("float32", "complex64")),
    Operation("sqrt", "xp.sqrt(a)", "n", INEXACT, positive=True),
    Operation("exp", "xp.exp(a)", "n", INEXACT, _BOTH_FLOATS, _ALL_MEMORY_LEVELS, quick=True),
    Operation("log", "xp.log(a)", "n", INEXACT, _BOTH_FLOATS, positive=True),
    Operation("sin", "xp.sin(a)", "n", INEXACT, ("float64", "float32"), quick=True),
    Operation("tanh", "xp.tanh(a)", "n", INEXACT, quick=True),
    Operation("atan2", "xp.atan2(a, b)", "n n", FLOATS),
    Operation("pow", "a ** b", "n n", INEXACT, positive=True),
    _cast("float16", _ORDERED, "float32"),
    _cast("float32", _ORDERED, "uint8"),
    _cast("int32", _ORDERED, "float32"),
)

_REDUCE = (
    Operation("sum", "a.sum()", "n", ALL, ("float32", "float64", "float16", "int32"),
              _ALL_MEMORY_LEVELS, quick=True),
    _reduce("sum.rows", "a.sum(1)", "s,s", ALL),
    _reduce("sum.columns", "a.sum(0)", "s,s", ALL, quick=True),
    _reduce("sum.points", "a.sum(1)", "n/3,3", ALL),
    _reduce("sum.strided", "a[:, 0].sum()", "n,2", ALL),
    _reduce("mean.channels", "a.mean((0, 2))", "n/32768,32,1024", INEXACT),
    _reduce("max", "xp.max(a)", "n", REALS, dtypes=("float32", "int16")),
    _reduce("max.rows", "xp.max(a, axis=1)", "s,s", REALS, quick=True,
            overrides={"torch": "a.amax(1)"}),
    _reduce("argmax.rows", "xp.argmax(a, axis=1)", "s,s", REALS),
    _reduce("argmax.columns", "xp.argmax(a, axis=0)", "s,s", REALS),
    # No element is zero, so nobody can stop early.
    _reduce("all", "xp.all(a)", "n", ALL, dtypes=("bool",), positive=True),
    _reduce("var.rows", "xp.var(a, axis=1, correction=0)", "s,s", FLOATS, quick=True,
            overrides={"cupy": "xp.var(a, axis=1)"}),
    _reduce("std.columns", "xp.std(a, axis=0, correction=0)", "s,s", FLOATS,
            overrides={"cupy": "xp.std(a, axis=0)"}),
    _reduce("norm.rows", "xp.linalg.vector_norm(a, axis=1)", "s,s", INEXACT, quick=True,
            overrides={"cupy": "xp.linalg.norm(a, axis=1)"}),
    _reduce("norm.l1", "xp.linalg.vector_norm(a, ord=1)", "n", INEXACT,
            overrides={"cupy": "xp.linalg.norm(a, ord=1)"}),
    _reduce("dist", "xp.dist(a, b)", "n n", INEXACT, overrides={
        **dict.fromkeys(("numpy", "jax"), "xp.linalg.vector_norm(a - b)"),
        "cupy": "xp.linalg.norm(a - b)"}),
    _reduce("renorm", "xp.renorm(a, 2, 0, 1.0)", "s,s", FLOATS, overrides={
        **dict.fromkeys(("numpy", "jax"), _RENORM.format("vector_norm")),
        "cupy": _RENORM.format("norm")}),
    _reduce("cumsum.rows", "xp.cumulative_sum(a, axis=1)", "s,s",
            overrides={"torch": "a.cumsum(1)"}),
    _reduce("cumsum.columns", "xp.cumulative_sum(a, axis=0)", "s,s",
            overrides={"torch": "a.cumsum(0)"}),
)

_ARRANGE = (
    Operation("sort", "xp.sort(a)", "n", REALS, dtypes=("float32", "int64"),
              overrides={"torch": "a.sort()[0]", **_NO_JAX}),
    Operation("sort.rows", "xp.sort(a, axis=1)", "s,s", REALS, quick=True,
              overrides={"torch": "a.sort(1)[0]", **_NO_JAX}),
    Operation("argsort", "xp.argsort(a, stable=True)", "n", REALS,
              overrides={"cupy": "xp.argsort(a)", **_NO_JAX}),
    Operation("topk.rows", "a.topk(1 + a.shape[1] // 128)[0]", "s,s", REALS, overrides={
        **dict.fromkeys(("numpy", "cupy"), _TOP), **_NO_JAX}),
    Operation("mask", "a[a > 1]", "n", REALS, quick=True, overrides=_NO_JAX),
    Operation("take.rows", "a[b]", "100,s s", ("int64",), ("int64",)),
    Operation("concat.columns", "xp.concatenate([a, b], 1)", "s,s s,s", ALL,
              overrides={"tensorx": "xp.concat([a, b], 1)"}),
)

_MATMUL = (
    Operation("matmul", "a @ b", "s,s s,s", quick=True, sizes=(4 * SMALL, 4096, SMALL, MEDIUM),
              dtypes=("float32", "float64", "bfloat16", "complex64", "int32"),
              cuda_sizes=(LARGE, MEDIUM)),
    Operation("matmul.a_t", "a.T @ b", "s,s s,s", sizes=(4 * SMALL,), cuda_sizes=(LARGE,)),
    Operation("matmul.b_t", "a @ b.T", "s,s s,s", sizes=(4 * SMALL,), cuda_sizes=(LARGE,)),
    Operation("matmul.skinny", "a @ b", "8,s s,s", quick=True),
    Operation("matmul.vector", "a @ b", "s,s s", sizes=(MEDIUM, LARGE)),
    Operation("matmul.batch", "a @ b", "n/4096,64,64 n/4096,64,64", quick=True),
    Operation("matmul.shared", "a @ b", "n/4096,64,64 64,64"),
    Operation("matmul.3x3", "a @ b", "n/9,3,3 n/9,3,3", sizes=(SMALL,), cuda_sizes=(LARGE,)),
)

_PROGRAMS = (
    _program("stencil", "blur(a)", "s,s", quick=True),
    _program("polynomial", "soft_sign(a)", "n"),
    _program("distances", "distances(xp, a, b)", "s,3 s,3"),
    _program("descent", "descend(xp, t, a, b, c)", "n/64,64 64,32 64,32", sizes=(SMALL // 4,),
             overrides=_without_grad("reference_descend(a, b, c)")),
    _program("per_sample", "sample_gradients(xp, t, a, b, c)", "n/4096,64 64,32 64,32",
             overrides=_without_grad("reference_gradients(a, b, c)")),
    # The gradient keeps every step's state, which is hundreds of times the input.
    _program("ode", "swing_gradient(xp, t, a, b)", "2,n/2 2", sizes=(64,), largest_size=SMALL,
             overrides=_without_grad("reference_swing_gradient(t, a, b)")),
    _program("recurrent", "gated_states(xp, t, a, b, c)", "n/256,8,32 32,32 32,32", sizes=(SMALL,)),
    _program("call", "xp.tanh(a * b + c) - a", "n n n", quick=True, sizes=(TINY,),
             largest_size=1024),
)
# fmt: on

GROUPS = (
    Group("convert", "GB/s", _CONVERT, hardware_bound=False, host_only=True),
    Group("tiny", None, _TINY, hardware_bound=False, largest_size=1024),
    Group("elementwise", "GB/s", _ELEMENTWISE),
    Group("reduce", "GB/s", _REDUCE),
    Group("arrange", "GB/s", _ARRANGE, hardware_bound=False),
    Group("matmul", "GFLOP/s", _MATMUL),
    *NUMERICAL_GROUPS,
    Group("programs", None, _PROGRAMS, hardware_bound=False, host_only=True, compiled=True),
)
