"""Dtypes as names, which users type and which every benchmarked library understands."""

import numpy as np

from tensorx._cli.errors import CommandError

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")

INTEGERS = SIGNED + UNSIGNED
REALS = INTEGERS + FLOATS
INEXACT = FLOATS + COMPLEX
NUMBERS = REALS + COMPLEX
ALL = ("bool", *NUMBERS)


def short_name(dtype: str) -> str:
    """Return the name that fits a narrow column, such as `f32`, `bf16` or `u8`."""
    for word, letter in (("uint", "u"), ("int", "i"), ("float", "f"), ("complex", "c")):
        dtype = dtype.replace(word, letter)
    return dtype


def parse_dtype(text: str, *others: str) -> str:
    """Parse a dtype's name or short name, ignoring case. `others` are extra accepted words."""
    word = text.lower()
    for name in (*others, *ALL):
        if word in (name, short_name(name)):
            return name
    raise CommandError(
        f"{text!r} is not a dtype: give {', '.join((*others, *ALL))}, "
        "or a short name such as f32, bf16 or u8"
    )


def item_size(dtype: str) -> int:
    """Return the bytes in one element."""
    return 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize


def arithmetic_dtype(dtype: str) -> str | None:
    """Return the float type whose peak rate bounds arithmetic in `dtype`, if there is one."""
    if dtype not in INEXACT:
        return None
    return "float64" if dtype in ("float64", "complex128") else "float32"
