"""Formats numbers and untrusted text. Our own output is ASCII, so it suits any pipe."""

NOTHING = "-"


def printable(text: object) -> str:
    """Escape control characters, so that untrusted text cannot control the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def format_number(value: float | None) -> str:
    """Return three significant digits, or all the whole ones, and never an exponent."""
    if value is None:
        return NOTHING
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def format_seconds(seconds: float | None) -> str:
    """Return a time in at most six characters, such as `1.25ms`."""
    if seconds is None:
        return NOTHING
    for unit, scale in (("ns", 1e9), ("us", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return format_number(seconds * scale) + unit
    return format_number(seconds) + "s"


def format_bytes(count: int) -> str:
    """Return a size such as `1.25 MB`."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{format_number(count / scale)} {unit}"
    return count_of(count, "byte")


def format_ratio(ratio: float | None) -> str:
    """Return a speed-up such as `2.50x`."""
    return NOTHING if ratio is None else format_number(ratio) + "x"


def count_of(count: object, noun: str) -> str:
    """Return `1 case` or `2 cases`."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
