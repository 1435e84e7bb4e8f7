"""Saving and loading, in the format that a file's suffix names."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from .._runtime.atomic_file import replacing
from .._runtime.convert import as_tensor, convert
from .._runtime.defaults import default_device
from .._runtime.device import as_device
from .._runtime.tracing import decline_tracing
from .contents import UNNAMED, Advance, Contents, FormatError, entry_of, quoted

if TYPE_CHECKING:
    from .._ops.annotations import DeviceLike, Operand

FilePath: TypeAlias = "str | os.PathLike[str]"

# Modules by suffix. They are imported when needed, because zipfile and json take time.
BINARY_FORMATS = {".safetensors": "safetensors", ".npz": "npz", ".npy": "npy"}
ALL_FORMATS = BINARY_FORMATS | {".json": "json_lists"}


def format_of(path: FilePath, formats: Mapping[str, str], operation: str) -> ModuleType:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{operation}: expected a path first, not {type(path).__name__}")
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in formats:
        raise ValueError(
            f"{operation}: {os.fspath(path)}: the suffix must be one of {', '.join(formats)}"
        )
    return import_module(f".{formats[suffix]}", __package__)


@contextmanager
def blaming(path: FilePath, operation: str) -> Iterator[None]:
    try:
        yield
    except (FormatError, UnicodeEncodeError) as error:
        raise ValueError(f"{operation}: {os.fspath(path)}: {error}") from None


@contextmanager
def reading(path: FilePath, reader: ModuleType, maps: bool, operation: str) -> Iterator[Contents]:
    from .source import Source

    with blaming(path, operation):
        if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe could wait for ever
            raise FormatError("it is not a regular file")
        with open(path, "rb") as file:
            yield reader.read(Source(file, maps))


def write(
    path: FilePath, writer: ModuleType, contents: Contents, advance: Advance, operation: str
) -> None:
    with blaming(path, operation), replacing(path) as file:
        writer.write(file, contents, advance)


def save(path: FilePath, data: Operand | Mapping[str, Operand], /) -> None:
    """Write a tensor, or a dict of them by name, as .safetensors, .npz or .npy.

    An old file stays whole until the new one is on the disk. Where the format has names, a lone
    tensor is called "arr_0".
    """
    writer = format_of(path, BINARY_FORMATS, "save")
    if isinstance(data, Mapping) and os.fspath(path).lower().endswith(".npy"):
        raise ValueError("save: .npy holds one tensor and no names; use .npz or .safetensors")
    entries = []
    for name, value in data.items() if isinstance(data, Mapping) else [(UNNAMED, data)]:
        if not isinstance(name, str):
            raise TypeError(f"save: a name must be text, not {quoted(name)}")
        entries.append(entry_of(name, as_tensor(value, f"save: {quoted(name)}")))
    write(path, writer, Contents(entries), int, "save")


def load(path: FilePath, /, *, mmap: bool = False, device: DeviceLike | None = None) -> Any:
    """Return the tensor of a .npy file, or the dict of a .safetensors or .npz file.

    With `mmap`, tensors on the CPU are read-only and are read as they are used. Nothing is ever
    unpickled, and a damaged file is a ValueError.
    """
    decline_tracing()
    reader = format_of(path, BINARY_FORMATS, "load")
    device = default_device() if device is None else as_device(device, "load")
    with reading(path, reader, bool(mmap), "load") as contents:
        tensors = {
            entry.name: convert(entry.read(), None, device, None, "load")
            for entry in contents.entries
        }
    return tensors if contents.is_named else tensors[UNNAMED]
