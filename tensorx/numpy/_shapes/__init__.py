"""Views, joining, indexing and assignment."""

from . import (  # noqa: F401
    applying,
    assignment,
    diagonals,
    joining,
    overlap,
    padding,
    positions,
    rearranging,
    splitting,
    strided,
    taking,
    views,
)
