"""Optimizers, whose state saves and resumes bit for bit."""

from .._runtime.hints.attributes import explain_module as _explain_module
from ._clipping import clip_grad_norm_
from ._methods import SGD, AdamW

__all__ = ["SGD", "AdamW", "clip_grad_norm_"]

_explain_module(globals())
