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
from .._io.contents import UNNAMED, DataLocation, Entry, FileStamp
from .._io.files import (
    LOADED_FORMATS,
    FilePath,
    as_keys,
    error_context,
    expand_path,
    format_of,
    reading,
)
from .._io.source import Source
from ._chunks import Chunks, ChunkSlices, chunk_sizes, from_chunk_function


def _read_chunk(
    stamp: FileStamp,
    location: DataLocation,
    shape: tuple[int, ...],
    dtype: DType,
    slices: ChunkSlices,
) -> tx.Tensor:
    chunk = tx.empty([part.stop - part.start for part in slices], dtype=dtype, device="cpu")
    with stamp.reopened() as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    # Copy raw bytes, which works for unaligned data and for dtypes that NumPy lacks.
    item = np.dtype(f"V{dtype.itemsize}")
    stored = np.ndarray(
        shape, item, mapped, location.start, order="F" if location.is_fortran else "C"
    )
    np.ndarray(chunk.shape, item, bytes_of(chunk, "load"))[...] = stored[slices]
    if location.is_swapped:
        chunk.numpy().byteswap(inplace=True)
    return chunk


def _read_compressed(stamp: FileStamp, name: str, _slices: ChunkSlices) -> tx.Tensor:
    with error_context(stamp.path, "load"), stamp.reopened() as file:
        return npz.read(Source(stamp.path, file, False), [name]).entries[0].read()


def _lazy_array(entry: Entry, chunks: Chunks) -> Array:
    assert entry.stamp is not None
    location = entry.location if entry.nbytes else DataLocation(0)
    if location is not None:
        read = partial(_read_chunk, entry.stamp, location, entry.shape, entry.dtype)
        return from_chunk_function("load", read, entry.shape, entry.dtype, chunks)
    read = partial(_read_compressed, entry.stamp, entry.name)
    whole = from_chunk_function("load", read, entry.shape, entry.dtype, -1)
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
    path = expand_path(path, "load")
    reader = format_of(path, LOADED_FORMATS, "load")
    with reading(path, reader, False, "load", as_keys(keys, "load")) as contents:
        entries = {entry.name: entry for entry in contents.entries}
    by_name: dict[Any, Any] = dict.fromkeys(entries, chunks)
    if isinstance(chunks, dict) and any(isinstance(key, str) for key in chunks):
        if unknown := [name for name in chunks if name not in entries]:
            lacking = path if keys is None else "keys"
            raise ValueError(f"load: chunks names {unknown[0]!r}, which {lacking} lacks")
        by_name = dict.fromkeys(entries, "auto") | chunks
    arrays = {name: _lazy_array(entry, by_name[name]) for name, entry in entries.items()}
    return arrays if contents.is_named else arrays[UNNAMED]
