"""Models whose shapes are inferred. Functions make a graph of terms, and `build` a program.

The `options` of an operation are a `label`, and the rows `batch`, `input` and `output` that its
result must have, as in `matmul(w, x, output=[100], label="hidden")`. A leaf also takes `square`,
`dtype` and `requires_grad`.
"""

from ._building import build
from ._differentiable import with_gradients as _with_gradients
from ._leaves import (
    bits,
    embed_dim,
    embed_symbol,
    init,
    ndarray,
    number,
    offsets,
    range,
    range_of_shape,
    rebatch,
    reshape,
    symbol,
    term,
    wrap,
    wrap_padded,
)
from ._nodes import Dim
from ._noise import (
    embed_self_id,
    normal,
    normal1,
    normal_at,
    normal_at1,
    threefry4x32,
    uint4x32_to_uniform,
    uint4x32_to_uniform1,
    uniform,
    uniform1,
    uniform_at,
    uniform_at1,
)
from ._operations import einmax1, einsum, einsum1, matmul, outer_sum, slice, tropical
from ._parameters import default_param_init, param, reshape_param, wrap_param
from ._parameters import read_default_from as _read_default_from
from ._pointwise import (
    add,
    cos,
    eq,
    exp,
    fma,
    log,
    log2,
    logical_not,
    lt,
    ne,
    neg,
    pointdiv,
    pointmul,
    pointpow,
    recip,
    recip_sqrt,
    relu,
    sat01,
    sin,
    sqrt,
    stop_gradient,
    sub,
    tanh,
    where,
)
from ._program import Program
from ._terms import Term

# fmt: off
__all__ = [
    "Dim", "Program", "Term", "add", "bits", "build", "cos", "default_param_init", "differentiable",
    "einmax1", "einsum", "einsum1", "embed_dim", "embed_self_id", "embed_symbol", "eq", "exp",
    "fma", "init", "log", "log2", "logical_not", "lt", "matmul", "ndarray", "ne", "neg", "normal",
    "normal1", "normal_at", "normal_at1", "number", "offsets", "outer_sum", "param", "pointdiv",
    "pointmul", "pointpow", "range", "range_of_shape", "rebatch", "recip", "recip_sqrt", "relu",
    "reshape", "reshape_param", "sat01", "sin", "slice", "sqrt", "stop_gradient", "sub", "symbol",
    "tanh", "term", "threefry4x32", "tropical", "uint4x32_to_uniform", "uint4x32_to_uniform1",
    "uniform", "uniform1", "uniform_at", "uniform_at1", "where", "wrap", "wrap_padded",
    "wrap_param",
]
# fmt: on

_read_default_from(globals())
differentiable = _with_gradients(
    {n: globals()[n] for n in __all__ if n not in ("default_param_init", "differentiable")}
)
