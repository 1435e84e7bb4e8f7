"""Reverse-mode differentiation. Nothing here knows any operation."""
