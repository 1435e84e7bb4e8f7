"""Contractions: a spec is parsed, bound to shapes, and lowered to views and matrix products."""
