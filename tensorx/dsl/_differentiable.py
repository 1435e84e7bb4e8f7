"""`dsl.differentiable`: the same functions, with leaves that require a gradient by default."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

# Not `bits`, since an integer can have no gradient; parameters have one already.
_LEAVES = """
    term number ndarray wrap wrap_padded reshape rebatch init range range_of_shape offsets
    embed_symbol embed_dim embed_self_id uniform uniform1 uniform_at uniform_at1 normal normal1
    normal_at normal_at1 uint4x32_to_uniform uint4x32_to_uniform1
"""


def _with_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(functools.partial(function, requires_grad=True))


def with_gradients(public: Mapping[str, Any]) -> SimpleNamespace:
    return SimpleNamespace(**{**public, **{n: _with_gradient(public[n]) for n in _LEAVES.split()}})
