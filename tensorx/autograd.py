"""Gradients by chosen tensors, custom gradients, and checking them."""

from ._autograd.backward import grad
from ._autograd.function import Context, Function
from ._autograd.gradcheck import gradcheck

__all__ = ["Context", "Function", "grad", "gradcheck"]
