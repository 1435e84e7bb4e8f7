"""Checking a function's tensors against the specs in its annotations."""

from .decorator import checked as checked
