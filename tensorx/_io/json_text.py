"""Parsing JSON: a safetensors header, an index of shards, or lists of numbers."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

from .contents import FormatError, quoted


class NonFiniteLiteral(float):
    """A literal NaN or Infinity in the text, as opposed to a number that overflowed."""


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    named = dict(pairs)
    if len(named) < len(pairs):
        name, _ = Counter(name for name, _ in pairs).most_common(1)[0]
        raise FormatError(f"the name {quoted(name)} occurs twice")
    return named


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def exact_if_whole(literal: str) -> float:
    """Parse a float literal, but return an int if it is a whole number that float would round."""
    nearest, (whole, _, fraction) = float(literal), literal.partition(".")
    if 2**53 <= abs(nearest) < math.inf and set(fraction) == {"0"} and int(whole) != nearest:
        return int(whole)
    return nearest


def parse_json(
    text: bytes, what: str, *, strict: bool = False, parse_float: Callable[[str], float] = float
) -> Any:
    """Parse JSON. Unless `strict`, also accept NaN, Infinity, UTF-16 and UTF-32."""
    try:
        if strict:
            return json.loads(
                text.decode(), object_pairs_hook=_without_repeats, parse_constant=_refuse_constant
            )
        return json.loads(
            text,
            object_pairs_hook=_without_repeats,
            parse_constant=NonFiniteLiteral,
            parse_float=parse_float,
        )
    except FormatError:
        raise
    except RecursionError:
        raise FormatError(f"{what} is nested too deeply") from None
    except ValueError as error:
        raise FormatError(f"{what} is not valid JSON: {error}") from None
