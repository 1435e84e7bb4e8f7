"""Saved tensors as Dask arrays. Each worker reads its own chunks."""

from __future__ import annotations

import mmap
import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.array import Array

import tensorx as tx

from .._io.contents import UNNAMED, Entry, Place
from .._io.files import BINARY_FORMATS, FilePath, format_of, reading
from .._runtime.dtypes import DType
from .._runtime.raw import bytes_of
from .chunks import Chunks, Window, chunk_sizes, from_windows


@dataclass(frozen=True)
class _File:
    """A file as it was when its header was read."""

    path: str
    size: int
    modified: int

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> _File:
        return cls(path, status.st_size, status.st_mtime_ns)

    def check(self, status: os.stat_result) -> None:
        if _File.of(self.path, status) != self:
            raise ValueError(f"load: {self.path} has changed since it was opened; load it again")


def _read_window(
    saved: _File, place: Place, shape: tuple[int, ...], dtype: DType, window: Window
) -> tx.Tensor:
    piece = tx.empty([part.stop - part.start for part in window], dtype=dtype, device="cpu")
    with open(saved.path, "rb") as file:
        saved.check(os.fstat(file.fileno()))
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    # As opaque items, which need no alignment and no dtype of NumPy's.
    item = np.dtype(f"V{dtype.itemsize}")
    stored = np.ndarray(shape, item, mapped, place.start, order="F" if place.is_fortran else "C")
    np.ndarray(piece.shape, item, bytes_of(piece, "load"))[...] = stored[window]
    if place.is_swapped:
        piece.numpy().byteswap(inplace=True)
    return piece


def _read_compressed(saved: _File, name: str, _window: Window) -> tx.Tensor:
    with reading(saved.path, format_of(saved.path, BINARY_FORMATS, "load"), False, "load") as held:
        saved.check(os.stat(saved.path))
        return next(entry for entry in held.entries if entry.name == name).read()


def _lazily(saved: _File, entry: Entry, chunks: Chunks) -> Array:
    place = entry.place if entry.nbytes else Place(0)
    if place is not None:
        read = partial(_read_window, saved, place, entry.shape, entry.dtype)
        return from_windows("load", read, entry.shape, entry.dtype, chunks)
    read = partial(_read_compressed, saved, entry.name)
    whole = from_windows("load", read, entry.shape, entry.dtype, -1)
    array: Array = whole.rechunk(chunk_sizes(chunks, entry.shape, entry.dtype))
    return array


def load(path: FilePath, /, chunks: Chunks | dict[str, Chunks] = "auto") -> Any:
    """Return the Dask array of a .npy file, or the dict of those of a .safetensors or .npz file.

    Only headers are read now, and every worker must find the file at the same path. `chunks` may
    be a dict by name, in which a missing name means "auto". One worker reads the whole of a
    compressed member of an .npz file.
    """
    reader = format_of(path, BINARY_FORMATS, "load")
    saved = _File.of(os.path.abspath(path), os.stat(path))
    with reading(path, reader, False, "load") as contents:
        entries = {entry.name: entry for entry in contents.entries}
    by_name: dict[Any, Any] = dict.fromkeys(entries, chunks)
    if isinstance(chunks, dict) and any(isinstance(key, str) for key in chunks):
        if unknown := [name for name in chunks if name not in entries]:
            raise ValueError(f"load: chunks names {unknown[0]!r}, which {os.fspath(path)} lacks")
        by_name = dict.fromkeys(entries, "auto") | chunks
    arrays = {name: _lazily(saved, entry, by_name[name]) for name, entry in entries.items()}
    return arrays if contents.is_named else arrays[UNNAMED]
