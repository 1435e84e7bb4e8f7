"""The keys of random leaves and parameters, and their draws. Keys stay on the CPU."""

from __future__ import annotations

import hashlib
import math
import struct
from typing import TypeAlias

import tensorx as tx

from .._core import Capture, Device, DType
from ..random._generator import generator_at
from ._nodes import Draw, Sizes

WORDS = 4  # in a block
Key: TypeAlias = tuple[int, ...]


def per_block(dtype: DType) -> int:
    return WORDS * 4 // max(dtype.itemsize, 4)


def block_of(number: float) -> Key:
    """Return the block (low, high, 0, 0) of a whole number, or of any other's float64 bits."""
    if isinstance(number, float) and not (number.is_integer() and abs(number) < 2.0**63):
        (number,) = struct.unpack("<Q", struct.pack("<d", number))
    high, low = divmod(int(number) % (1 << 64), 1 << 32)
    return low, high, 0, 0


def blocks_of(x: tx.Tensor) -> tx.Tensor:
    """Return `block_of` each element, along a new last axis."""
    if x.dtype.kind == "f":
        x = x.detach().astype(tx.float64)
        is_whole = (x == x.trunc()) & (x.abs() < 2.0**63)
        x = tx.where(is_whole, x.astype(tx.int64), x[..., None].view(tx.int64)[..., 0])
    x = x.astype(tx.uint64, copy=False)
    blocks = tx.zeros((*x.shape, WORDS), dtype=tx.uint32, device=x.device)
    blocks[..., 0], blocks[..., 1] = x.astype(tx.uint32), (x >> 32).astype(tx.uint32)
    return blocks


def fold_in(key: Key, counter: Key) -> Key:
    """Derive a new key from a key and a counter."""
    with Capture():  # a trace needs the key now
        given = tx.tensor([key, counter], dtype=tx.uint32, device="cpu")
        return tuple(tx.random.threefry4x32(given[0], given[1]).tolist())


def key_of_parameter(key: Key, name: str) -> Key:
    """Derive a key from the name, so that other changes to the model do not affect it."""
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).digest()
    return fold_in(key, struct.unpack("<4I", digest[:16]))


def sample(draw: Draw, key: Key, shape: Sizes, dtype: DType, device: Device) -> tx.Tensor:
    generator = generator_at(key, 0)
    if draw.packed:
        return draw.distribution(generator, shape, dtype=dtype, device=device)[0]
    blocks = (math.prod(shape), per_block(dtype))
    x, _ = draw.distribution(generator, blocks, dtype=dtype, device=device)
    return x[:, 0].copy().reshape(shape)


def uniform_from_blocks(blocks: tx.Tensor, packed: bool, shape: Sizes, dtype: DType) -> tx.Tensor:
    """Convert random blocks, whose words are on the last axis, to floats in [0, 1)."""
    x = tx.random.bits_to_uniform(blocks, dtype)
    return (x.reshape(-1)[: math.prod(shape)] if packed else x[..., 0].copy()).reshape(shape)
