"""Making arrays."""

from . import conversion, index_tricks, patterns, ranges  # noqa: F401
