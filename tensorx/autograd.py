"""Custom gradients, and checking them."""

from ._autograd.function import Context, Function
from ._autograd.gradcheck import gradcheck

__all__ = ["Context", "Function", "gradcheck"]
