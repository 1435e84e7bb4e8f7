"""Which rule each public function follows, and the gates that apply them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._core import (
    Gate,
    bind_named_forms,
    checked_names,
    given_names,
    named_alias,
    set_names,
    stripped,
    unify,
)
from .._ops import arithmetic, products
from . import axis_rules, index_rules, product_rules
from .axis_rules import like
from .call import Call, NameRule, fitted
from .product_rules import of_matrices

if TYPE_CHECKING:
    from .._core import Elementwise
    from .._tensor import Tensor

# A name stands for its in-place form too, unless that is listed.
_KINDS: dict[NameRule, str] = {
    # These see to names themselves, and have a gate so that `fuse` hears them.
    Call.as_given: "align_to detach new_ones new_zeros stop_gradient with_names",
    axis_rules.elementwise: """
        abs acos acosh add allclose asin asinh astype atan atan2 atanh backward bernoulli
        bitwise_and bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor
        broadcast_arrays cbrt ceil clip conj contiguous copy copysign cos cosh cross dist divide
        dropout elu empty_like equal erf exp exp2 expm1 fill floor floor_divide fma full_like gelu
        greater greater_equal hypot imag isclose isfinite isinf isnan layer_norm leaky_relu less
        less_equal log log10 log1p log2 logaddexp logical_and logical_not logical_or logical_xor
        masked_fill maximum minimum multiply negative nextafter not_equal ones_like polar positive
        pow real reciprocal relu remainder rms_norm round rsqrt sat01 sigmoid sign signbit silu sin
        sinh softplus sqrt square subtract tan tanh threefry4x32 to to_device tril triu trunc
        zeros_like
    """,
    like(0): """
        argsort avg_pool2d bits_to_uniform broadcast_to cholesky chunk cumprod cumsum
        cumulative_prod cumulative_sum expand fft fftn fftshift flip from_dlpack hfft ifft ifftn
        ifftshift ihfft irfft irfftn isin log_softmax max_pool2d nancumprod nancumsum normal_ pad
        put rand_like randn_like renorm repeat rfft rfftn roll softmax sort split tile topk topp
        uniform_ zero_
    """,
    like(1): "permutation searchsorted",
    axis_rules.nameless: "meanall nonzero normall stdall unique_counts unique_values varall",
    # These take no tensor, but have a gate for the sake of specs and layouts.
    axis_rules.creating: """
        arange empty exponential eye gumbel integers linspace logspace normal ones rand randint
        randn randperm uniform zeros
    """,
    axis_rules.selecting: "where",
    axis_rules.filling: "full",
    axis_rules.differencing: "diff",
    axis_rules.unique: "unique_all unique_inverse",
    axis_rules.choosing: "categorical",
    axis_rules.reduction: """
        all any argmax argmin count_nonzero logsumexp max mean min nanargmax nanargmin nanmax
        nanmean nanmin nanprod nanstd nansum nanvar norm prod std sum unstack var vector_norm
    """,
    axis_rules.reduction_of_pair: "vecdot",
    axis_rules.squeezing: "squeeze",
    axis_rules.expanding: "expand_dims unsqueeze",
    axis_rules.reshaping: "asarray reshape tensor view_as_complex view_as_real",
    axis_rules.flattening: "flatten",
    axis_rules.permuting: "permute permute_dims",
    axis_rules.swapping: "transpose",
    axis_rules.swapping_pair: "swapaxes",
    axis_rules.matrices_swapped: "inv matrix_transpose pinv",
    axis_rules.matrix_power: "matrix_power",
    axis_rules.moving: "moveaxis",
    axis_rules.diagonal: "diagonal",
    axis_rules.joining: "concat hstack vstack",
    axis_rules.stacking: "stack",
    axis_rules.taking: "take",
    axis_rules.gathering: "gather take_along_axis",
    axis_rules.scattering: "scatter scatter_reduce",
    axis_rules.grid: "meshgrid",
    index_rules.assignment: "index_put",
    product_rules.matmul: "matmul",
    product_rules.solve: "solve",
    product_rules.outer: "outer",
    product_rules.tensordot: "tensordot",
    product_rules.contraction: "einmax einsum log_einsum outer_sum tropical",
    of_matrices(""): "det matrix_norm matrix_rank slogdet trace",
    of_matrices("-"): "eigvals eigvalsh svdvals",
    of_matrices("-", "r-"): "eig eigh",
    of_matrices("r-", "-c"): "qr",
    of_matrices("r-", "-", "-c"): "svd",
    product_rules.linear: "linear",
    product_rules.embedding: "embedding",
    product_rules.convolution: "conv2d",
    product_rules.batch_norm: "batch_norm",
    product_rules.attention: "scaled_dot_product_attention",
    product_rules.cross_entropy: "cross_entropy",
}
RULES = {name: rule for rule, names in _KINDS.items() for name in names.split()}
_WITH_LISTS = ("concat", "hstack", "vstack", "stack", "index_put")
# These have no rule, or call gates themselves. Their own gate only explains their errors.
_EXPLAINED = ("mean_", "var_", "std_", "norm_", "renorm_", "load", "ravel", "save")
# These follow the defaults of `requires_grad=`, and of `layout=` if they take that.
_CREATING = """
    arange empty empty_like eye full full_like linspace logspace ones ones_like rand rand_like randn
    randn_like tensor zeros zeros_like
""".split()  # noqa: SIM905
# A 0-d result is a scalar unless it is created, as by these too. A copy follows its original.
_NOT_COMPUTING = """
    asarray astype bernoulli copy from_dlpack new_ones new_zeros to to_device
""".split()  # noqa: SIM905
_gates: dict[object, Gate] = {}


def _gate(function: Callable[..., Any], path: str, rule: NameRule, opens_lists: bool) -> Gate:
    def with_names(gate: Gate, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return rule(Call(gate, arguments, options))

    name = function.__name__
    computes = rule is not axis_rules.creating and name not in (*_CREATING, *_NOT_COMPUTING)
    return Gate(function, path, with_names, opens_lists, name in _CREATING, computes)


def gated(namespace: dict[str, Any], prefix: str) -> dict[str, Gate]:
    """Return gates for the public functions in a module or a class. Aliases share one."""
    found = {}
    for key, function in namespace.items():
        if key[0] == "_" or isinstance(function, type | Gate):
            continue
        name = getattr(function, "__name__", "")
        name = name if name in RULES else name.removesuffix("_")
        if key in _EXPLAINED:
            found[key] = Gate(function, prefix + key, None, False, False, False)
        elif callable(function) and name in RULES:
            if function not in _gates:
                _gates[function] = _gate(function, prefix + key, RULES[name], name in _WITH_LISTS)
            found[key] = _gates[function]
    return found


def _operator(operation: Elementwise, a: Any, b: Any, out: Tensor | None) -> Tensor:
    """The elementwise rule without a `Call`, for speed. An `out` is always a."""
    names = unify(operation.name, given_names(a) or (), given_names(b) or ())
    checked_names(names, len(names), operation.name)
    left = stripped(a)
    result = operation.binary(left, stripped(b), None if out is None else left)
    return set_names(result if out is None else out, fitted(names, result.ndim), operation.name)


def _reshape(x: Tensor, shape: tuple[Any, ...], copy: bool | None) -> Tensor:
    return x.reshape(*shape, copy=copy)


def _view(x: Tensor, shape: tuple[Any, ...]) -> Tensor:
    return x.view(*shape)


def index(x: Tensor, key: Any) -> Tensor:
    return x[key]


def assignment(x: Tensor, key: Any, value: Any) -> None:
    x[key] = value


def _gradient_for(x: Tensor, gradient: Tensor) -> Tensor:
    unify("grad", x.names, gradient.names)
    return named_alias(gradient, checked_names(x.names, x.ndim, "grad"))


bind_named_forms(
    {
        "binary": _operator,
        "pow": _gate(arithmetic.pow, "", axis_rules.elementwise, False),
        "matmul": _gate(products.matmul, "", product_rules.matmul, False),
        "reshape": _gate(_reshape, "", axis_rules.reshaping, False),
        "view": _gate(_view, "", axis_rules.reshaping, False),
        "index": _gate(index, "", index_rules.indexing, True),
        "assignment": _gate(assignment, "", index_rules.assignment, True),
        "grad": _gradient_for,
    }
)
