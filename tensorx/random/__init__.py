"""Random numbers from immutable generators, and the state of the default stream.

A draw takes a `Generator`, and returns the values and the next generator.
"""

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
    "bits_to_uniform",
    "categorical",
    "exponential",
    "get_state",
    "gumbel",
    "integers",
    "normal",
    "permutation",
    "set_state",
    "threefry4x32",
    "uniform",
]

_explain_module(globals())
