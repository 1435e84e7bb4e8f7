"""Element counts, and how they are typed and shown."""

import re
from fractions import Fraction

from tensorx._cli.errors import CommandError

_UNITS = {"G": 1 << 30, "M": 1 << 20, "k": 1 << 10}

TINY, SMALL, MEDIUM, LARGE = 16, 1 << 16, 1 << 20, 1 << 24
NAMED_SIZES = {"tiny": TINY, "small": SMALL, "medium": MEDIUM, "large": LARGE}

_COUNT = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,18})?(?:e[0-9]{1,2})?)([kmg]?)")


def parse_size(text: str) -> int:
    """Read a named size or a count such as `5000`, `1e6`, `64k` or `1.5M`."""
    word = text.lower()
    if word in NAMED_SIZES:
        return NAMED_SIZES[word]
    if match := _COUNT.fullmatch(word):
        units = {suffix.lower(): unit for suffix, unit in _UNITS.items()}
        count = Fraction(match[1]) * units.get(match[2], 1)
        if count >= 1 and count.denominator == 1:
            return int(count)
    raise CommandError(
        f"{text!r} is not a size: give {', '.join(NAMED_SIZES)} "
        "or a positive whole count such as 5000, 64k or 4M"
    )


def format_size(size: int) -> str:
    """Return the short spelling that `parse_size` reads back exactly."""
    for suffix, unit in _UNITS.items():
        if size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)
