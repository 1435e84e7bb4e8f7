"""Random leaves, and the pieces that they are made of. Leaves take the keywords of `Options`."""

from __future__ import annotations

from typing import Unpack

import tensorx as tx

from ._arguments import OperationOptions, Options, leaf
from ._nodes import Cipher, Draw, Kind, Source
from ._terms import Term, TermLike, node_of, operation

_UNIFORM, _UNIFORM1 = Draw(tx.random.uniform, True), Draw(tx.random.uniform, False)
_NORMAL, _NORMAL1 = Draw(tx.random.normal, True), Draw(tx.random.normal, False)


def _random(
    name: str, options: Options, source: Source, draw: Draw | None, *operands: TermLike
) -> Term:
    nodes = tuple(node_of(operand, name) for operand in operands)
    return Term._of(leaf(name, options, source, draw, kind=Kind.REAL, operands=nodes))


def uniform(**options: Unpack[Options]) -> Term:
    """Return draws from [0, 1), the same on every run, from a stream of this term's own."""
    return _random("uniform", options, Source.DRAW, _UNIFORM)


def normal(**options: Unpack[Options]) -> Term:
    """Return standard normal draws, the same on every run, from a stream of this term's own."""
    return _random("normal", options, Source.DRAW, _NORMAL)


def uniform_at(counter: TermLike, **options: Unpack[Options]) -> Term:
    """Return `uniform` from another stream for each value of the counter, which is one number."""
    return _random("uniform_at", options, Source.DRAW, _UNIFORM, counter)


def normal_at(counter: TermLike, **options: Unpack[Options]) -> Term:
    """Return `normal` from another stream for each value of the counter, which is one number."""
    return _random("normal_at", options, Source.DRAW, _NORMAL, counter)


def uniform1(**options: Unpack[Options]) -> Term:
    """Return `uniform` with a whole block for each element."""
    return _random("uniform1", options, Source.DRAW, _UNIFORM1)


def normal1(**options: Unpack[Options]) -> Term:
    """Return `normal` with a whole block for each element."""
    return _random("normal1", options, Source.DRAW, _NORMAL1)


def uniform_at1(counter: TermLike, **options: Unpack[Options]) -> Term:
    """Return `uniform_at` with a whole block for each element."""
    return _random("uniform_at1", options, Source.DRAW, _UNIFORM1, counter)


def normal_at1(counter: TermLike, **options: Unpack[Options]) -> Term:
    """Return `normal_at` with a whole block for each element."""
    return _random("normal_at1", options, Source.DRAW, _NORMAL1, counter)


def threefry4x32(key: TermLike, counter: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return blocks: uint32 whose output row ends in an axis of 4. The other axes broadcast.

    An operand of uint32 is such blocks. In any other, each number is the block (low, high, 0, 0).
    """
    return operation("threefry4x32", Cipher(), key, counter, differentiable=False, options=options)


def uint4x32_to_uniform(blocks: TermLike, **options: Unpack[Options]) -> Term:
    """Return fractions in [0, 1), four from each block or two in float64, in an inferred shape."""
    return _random("uint4x32_to_uniform", options, Source.PACKED_BLOCKS, None, blocks)


def uint4x32_to_uniform1(blocks: TermLike, **options: Unpack[Options]) -> Term:
    """Return the first fraction of each block, in the shape of the blocks less their last axis."""
    return _random("uint4x32_to_uniform1", options, Source.SINGLE_BLOCKS, None, blocks)


def embed_self_id(**options: Unpack[Options]) -> Term:
    """Return this term's own number in the graph that is built, as a scalar."""
    return Term._of(leaf("embed_self_id", options, Source.SELF_ID, default_row=()))
