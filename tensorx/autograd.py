"""Gradients by chosen tensors, custom gradients, and checking them."""

from ._transforms.backward import grad
from ._transforms.function import Context, Function
from ._transforms.gradcheck import gradcheck

__all__ = ["Context", "Function", "grad", "gradcheck"]
