"""Saved tensors as Dask arrays. Each worker reads its own chunks."""

from __future__ import annotations

import mmap
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from dask.array import Array

import tensorx as tx

from .._core import DType, bytes_of
from .._io import npz
from .._io.contents import UNNAMED, Entry, Origin, Place
from .._io.files import LOADED_FORMATS, FilePath, as_keys, blaming, expanded, format_of, reading
from .._io.source import Source
from ._chunks import Chunks, Window, chunk_sizes, from_windows


def _read_window(
    origin: Origin, place: Place, shape: tuple[int, ...], dtype: DType, window: Window
) -> tx.Tensor:
    piece = tx.empty([part.stop - part.start for part in window], dtype=dtype, device="cpu")
    with origin.reopened() as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    # As opaque items, which need no alignment and no dtype of NumPy's.
    item = np.dtype(f"V{dtype.itemsize}")
    stored = np.ndarray(shape, item, mapped, place.start, order="F" if place.is_fortran else "C")
    np.ndarray(piece.shape, item, bytes_of(piece, "load"))[...] = stored[window]
    if place.is_swapped:
        piece.numpy().byteswap(inplace=True)
    return piece


def _read_compressed(origin: Origin, name: str, _window: Window) -> tx.Tensor:
    with blaming(origin.path, "load"), origin.reopened() as file:
        return npz.read(Source(origin.path, file, False), [name]).entries[0].read()


def _lazily(entry: Entry, chunks: Chunks) -> Array:
    assert entry.origin is not None
    place = entry.place if entry.nbytes else Place(0)
    if place is not None:
        read = partial(_read_window, entry.origin, place, entry.shape, entry.dtype)
        return from_windows("load", read, entry.shape, entry.dtype, chunks)
    read = partial(_read_compressed, entry.origin, entry.name)
    whole = from_windows("load", read, entry.shape, entry.dtype, -1)
    array: Array = whole.rechunk(chunk_sizes(chunks, entry.shape, entry.dtype))
    return array


def load(
    path: FilePath,
    /,
    chunks: Chunks | dict[str, Chunks] = "auto",
    *,
    keys: Iterable[str] | None = None,
) -> Any:
    """Return what `tensorx.load` does for the same `path` and `keys`, as Dask arrays.

    Only headers are read now, and every worker must find the file at the same path. `chunks` may
    be a dict by name, in which a missing name means "auto". One worker reads the whole of a
    compressed member of an .npz file.
    """
    path = expanded(path, "load")
    reader = format_of(path, LOADED_FORMATS, "load")
    with reading(path, reader, False, "load", as_keys(keys, "load")) as contents:
        entries = {entry.name: entry for entry in contents.entries}
    by_name: dict[Any, Any] = dict.fromkeys(entries, chunks)
    if isinstance(chunks, dict) and any(isinstance(key, str) for key in chunks):
        if unknown := [name for name in chunks if name not in entries]:
            lacking = path if keys is None else "keys"
            raise ValueError(f"load: chunks names {unknown[0]!r}, which {lacking} lacks")
        by_name = dict.fromkeys(entries, "auto") | chunks
    arrays = {name: _lazily(entry, by_name[name]) for name, entry in entries.items()}
    return arrays if contents.is_named else arrays[UNNAMED]
