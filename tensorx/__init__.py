"""A light, fast and accurate tensor library. Use it as `import tensorx as tx`."""

from math import e, inf, nan, pi

from . import autograd, cuda, fft, linalg, nn, optim, random, tree
from ._backends.cpu.backend import get_num_threads, set_num_threads
from ._checked import checked
from ._compile.function import fuse
from ._config import empty_cache, show_config
from ._core import Device, DType, empty, zeros
from ._core import bind_gates as _bind_gates
from ._einsum.functions import einmax, einsum, log_einsum, outer_sum, tropical
from ._exchange import _rebuild_tensor as _rebuild_tensor  # stored pickles name it
from ._exchange import from_dlpack
from ._habits.attributes import explain_module as _explain_module
from ._habits.calls import explain as _explain
from ._io.files import load, load_metadata, save
from ._names.table import gated as _gated
from ._ops.arithmetic import (
    add,
    divide,
    floor_divide,
    fma,
    multiply,
    pow,
    reciprocal,
    remainder,
    square,
    subtract,
)
from ._ops.bitwise import (
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
)
from ._ops.closeness import allclose, isclose
from ._ops.comparison import (
    clip,
    equal,
    greater,
    greater_equal,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    maximum,
    minimum,
    not_equal,
    relu,
    sat01,
    signbit,
    where,
)
from ._ops.complexes import polar, view_as_complex, view_as_real
from ._ops.concat import chunk, concat, hstack, split, stack, unstack, vstack
from ._ops.creation import (
    asarray,
    empty_like,
    eye,
    from_function,
    full,
    full_like,
    meshgrid,
    ones,
    ones_like,
    tensor,
    zeros_like,
)
from ._ops.defaults import defaults, set_defaults
from ._ops.dtypes import astype, can_cast, finfo, iinfo, isdtype, result_type
from ._ops.exponential import (
    cbrt,
    erf,
    exp,
    exp2,
    expm1,
    hypot,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    rsqrt,
    sigmoid,
    sqrt,
)
from ._ops.gathering import gather, repeat, take, take_along_axis
from ._ops.inspection import API_VERSIONS as _API_VERSIONS
from ._ops.inspection import __array_namespace_info__
from ._ops.logsumexp import logsumexp
from ._ops.moments import mean, meanall, std, stdall, var, varall
from ._ops.nan_reductions import (
    nanargmax,
    nanargmin,
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
)
from ._ops.norms import dist, norm, normall, renorm
from ._ops.padding import pad
from ._ops.products import matmul, outer, tensordot, vecdot
from ._ops.ranges import arange, linspace, logspace
from ._ops.rearranging import diff, roll, tile
from ._ops.reductions import (
    all,
    any,
    argmax,
    argmin,
    count_nonzero,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    max,
    min,
    prod,
    sum,
)
from ._ops.rounding import (
    abs,
    ceil,
    conj,
    copysign,
    floor,
    imag,
    negative,
    nextafter,
    positive,
    real,
    round,
    sign,
    trunc,
)
from ._ops.scattering import index_put, masked_fill, put, scatter, scatter_reduce
from ._ops.searching import isin, nonzero, searchsorted
from ._ops.shapes import (
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    expand_dims,
    flatten,
    flip,
    matrix_transpose,
    moveaxis,
    permute,
    permute_dims,
    reshape,
    squeeze,
    swapaxes,
    transpose,
)
from ._ops.sorting import argsort, sort, topk
from ._ops.triangles import diagonal, tril, triu
from ._ops.trigonometric import (
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    sin,
    sinh,
    tan,
    tanh,
)
from ._ops.unique import unique_all, unique_counts, unique_inverse, unique_values
from ._runtime.dtypes import (
    bfloat16,
    bool,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from ._scope import scope
from ._sparse.layout import sparse
from ._sparse.tensor import SparseTensor
from ._sparse.tensor import _rebuild_sparse as _rebuild_sparse  # stored pickles name it
from ._spec import TensorSpec, strided
from ._spec import with_defaults as _with_defaults
from ._tensor import Tensor
from ._transforms.backward import stop_gradient
from ._transforms.checkpoint import checkpoint
from ._transforms.modes import enable_grad, no_grad
from ._transforms.transforms import grad, value_and_grad, vjp
from ._version import __version__
from .nn._softmax import log_softmax, softmax
from .random._default import rand, randint, randn, randperm, topp
from .random._generator import Generator, manual_seed
from .random._like import rand_like, randn_like

__array_api_version__ = _API_VERSIONS[-1]
newaxis = None

# PyTorch's spellings.
sub, mul, div, neg = subtract, multiply, divide, negative
eq, ne, lt, le, gt, ge = equal, not_equal, less, less_equal, greater, greater_equal

_bind_gates(_explain, _with_defaults)
globals().update(_gated(globals(), "tensorx:"))
for _module in (fft, linalg, nn, random):
    vars(_module).update(_gated(vars(_module), f"{_module.__name__}:"))
for _name, _method in _gated(dict(vars(Tensor)), "tensorx:Tensor.").items():
    setattr(Tensor, _name, _method)
for _namespace in (globals(), *map(vars, (autograd, cuda, fft, linalg, nn, optim, random, tree))):
    _explain_module(_namespace)

# fmt: off
__all__ = [
    "DType", "Device", "Generator", "SparseTensor", "Tensor", "TensorSpec", "__array_api_version__",
    "__array_namespace_info__", "__version__", "abs", "acos", "acosh", "add", "all", "allclose",
    "any", "arange", "argmax", "argmin", "argsort", "asarray", "asin", "asinh", "astype", "atan",
    "atan2", "atanh", "autograd", "bfloat16", "bitwise_and", "bitwise_invert", "bitwise_left_shift",
    "bitwise_or", "bitwise_right_shift", "bitwise_xor", "bool", "broadcast_arrays",
    "broadcast_shapes", "broadcast_to", "can_cast", "cbrt", "ceil", "checked", "checkpoint",
    "chunk", "clip", "complex64", "complex128", "concat", "conj", "copysign", "cos", "cosh",
    "count_nonzero", "cuda", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "defaults",
    "diagonal", "diff", "dist", "div", "divide", "e", "einmax", "einsum", "empty", "empty_cache",
    "empty_like", "enable_grad", "eq", "equal", "erf", "exp", "exp2", "expand_dims", "expm1", "eye",
    "fft", "finfo", "flatten", "flip", "float16", "float32", "float64", "floor", "floor_divide",
    "fma", "from_dlpack", "from_function", "full", "full_like", "fuse", "gather", "ge",
    "get_num_threads", "grad", "greater", "greater_equal", "gt", "hstack", "hypot", "iinfo", "imag",
    "index_put", "inf", "int8", "int16", "int32", "int64", "isclose", "isdtype", "isfinite", "isin",
    "isinf", "isnan", "le", "less", "less_equal", "linalg", "linspace", "load", "load_metadata",
    "log", "log1p", "log2", "log10", "log_einsum", "log_softmax", "logaddexp", "logical_and",
    "logical_not", "logical_or", "logical_xor", "logspace", "logsumexp", "lt", "manual_seed",
    "masked_fill", "matmul", "matrix_transpose", "max", "maximum", "mean", "meanall", "meshgrid",
    "min", "minimum", "moveaxis", "mul", "multiply", "nan", "nanargmax", "nanargmin", "nancumprod",
    "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod", "nanstd", "nansum", "nanvar", "ne",
    "neg", "negative", "newaxis", "nextafter", "nn", "no_grad", "nonzero", "norm", "normall",
    "not_equal", "ones", "ones_like", "optim", "outer", "outer_sum", "pad", "permute",
    "permute_dims", "pi", "polar", "positive", "pow", "prod", "put", "rand", "rand_like", "randint",
    "randn", "randn_like", "random", "randperm", "real", "reciprocal", "relu", "remainder",
    "renorm", "repeat", "reshape", "result_type", "roll", "round", "rsqrt", "sat01", "save",
    "scatter", "scatter_reduce", "scope", "searchsorted", "set_defaults", "set_num_threads",
    "show_config", "sigmoid", "sign", "signbit", "sin", "sinh", "softmax", "sort", "sparse",
    "split", "sqrt", "square", "squeeze", "stack", "std", "stdall", "stop_gradient", "strided",
    "sub", "subtract", "sum", "swapaxes", "take", "take_along_axis", "tan", "tanh", "tensor",
    "tensordot", "tile", "topk", "topp", "transpose", "tree", "tril", "triu", "tropical", "trunc",
    "uint8", "uint16", "uint32", "uint64", "unique_all", "unique_counts", "unique_inverse",
    "unique_values", "unstack", "value_and_grad", "var", "varall", "vecdot", "view_as_complex",
    "view_as_real", "vjp", "vstack", "where", "zeros", "zeros_like",
]
# fmt: on
