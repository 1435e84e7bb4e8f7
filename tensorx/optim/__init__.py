"""Optimizers, whose state saves and resumes bit for bit."""

from ._clipping import clip_grad_norm_
from ._methods import SGD, AdamW

__all__ = ["SGD", "AdamW", "clip_grad_norm_"]
