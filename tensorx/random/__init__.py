"""Random numbers from immutable generators, and the state of the default stream.

A draw takes a `Generator`, and returns the values and the next generator.
"""

import typing as _typing

from .._runtime.deferred import defer as _defer
from .._runtime.hints.attributes import explain_module as _explain_module
from ._functional import (
    bernoulli,
    categorical,
    exponential,
    gumbel,
    integers,
    normal,
    permutation,
    uniform,
)
from ._generator import get_state, set_state
from ._threefry import bits_to_uniform, threefry4x32

__all__ = [
    "bernoulli",
    "beta",
    "binomial",
    "bits_to_uniform",
    "categorical",
    "choice",
    "dirichlet",
    "exponential",
    "gamma",
    "get_state",
    "gumbel",
    "integers",
    "normal",
    "permutation",
    "poisson",
    "set_state",
    "threefry4x32",
    "truncated_normal",
    "uniform",
]

_explain_module(globals())
_defer(
    globals(), {"._distributions": "beta binomial choice dirichlet gamma poisson truncated_normal"}
)
if _typing.TYPE_CHECKING:
    from ._distributions import beta, binomial, choice, dirichlet, gamma, poisson, truncated_normal
