"""Finds the assembler of an instruction set, and loads no other."""

from __future__ import annotations

from functools import cache

from .assembler import Assembler


@cache
def assembler_for(target: str) -> type[Assembler]:
    if target == "neon":
        from .arm import Neon

        return Neon
    from .x86 import Avx2, Avx512

    return Avx512 if target == "avx512" else Avx2
