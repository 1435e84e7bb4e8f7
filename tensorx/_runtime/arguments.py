"""Arguments that may be one value or several."""

from collections.abc import Sequence
from typing import Any, TypeGuard


def is_listed(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
