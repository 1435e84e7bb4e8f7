"""Gradients by chosen tensors, custom gradients, and checking them."""

from ._runtime.hints.attributes import explain_module as _explain_module
from ._transforms.backward import grad
from ._transforms.function import Context, Function
from ._transforms.gradcheck import gradcheck

__all__ = ["Context", "Function", "grad", "gradcheck"]

_explain_module(globals())
