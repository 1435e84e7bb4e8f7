"""Trees: nested containers of tensors, as JAX's pytrees are.

Dicts, lists, tuples, named tuples, dataclasses and registered classes hold children, and `None`
holds none. Anything else is a leaf. Leaves come in the order in which their containers hold them.
"""

from ._runtime.hints.attributes import explain_module as _explain_module
from ._runtime.tree import flatten, leaves, map, register, unflatten

__all__ = ["flatten", "leaves", "map", "register", "unflatten"]

_explain_module(globals())
