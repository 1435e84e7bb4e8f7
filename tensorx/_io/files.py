"""Saving and loading, in the format that a file's suffix names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

from .._core import (
    Array,
    as_device,
    as_tensor,
    check_untraced,
    convert,
    default_device,
)
from .._runtime.atomic_file import replacing
from .._runtime.op import op
from .._runtime.tree import is_container
from .contents import (
    UNNAMED,
    Contents,
    Entry,
    FormatError,
    Keys,
    ProgressCallback,
    UnknownNameError,
    entry_of,
    quoted,
)
from .trees import named_leaves, restore_tree

if TYPE_CHECKING:
    from .._core import DeviceLike, Operand

FilePath: TypeAlias = "str | os.PathLike[str]"

# Modules by suffix. They are imported when needed, because zipfile and json are slow to import.
BINARY_FORMATS = {".safetensors": "safetensors", ".npz": "npz", ".npy": "npy"}
LOADED_FORMATS = BINARY_FORMATS | {".json": "shards"}
ALL_FORMATS = BINARY_FORMATS | {".json": "json_lists"}  # which reads an index of shards too


def expand_path(path: FilePath, operation: str) -> str:
    """Return the path as text, with the home folder in place of a leading `~`."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{operation}: expected a path first, not {type(path).__name__}")
    return os.path.expanduser(os.fsdecode(path))


def format_of(path: str, formats: Mapping[str, str], operation: str) -> ModuleType:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in formats:
        raise ValueError(f"{operation}: {path}: the suffix must be one of {', '.join(formats)}")
    return import_module(f".{formats[suffix]}", __package__)


def keeps_metadata(writer: ModuleType) -> bool:
    return writer.__name__.endswith(".safetensors")


def as_keys(keys: Iterable[str] | None, operation: str) -> Keys:
    if keys is None:
        return None
    names = list(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"{operation}: keys takes names, which are text, not {quoted(name)}")
    return names


@contextmanager
def error_context(path: str, operation: str) -> Iterator[None]:
    """Prefix format errors with the operation and path, and raise them as built-in errors."""
    try:
        yield
    except UnknownNameError as error:
        raise KeyError(f"{operation}: {path}: {error}") from None
    except (FormatError, UnicodeEncodeError) as error:
        raise ValueError(f"{operation}: {path}: {error}") from None


@contextmanager
def reading(
    path: str, reader: ModuleType, use_mmap: bool, operation: str, keys: Keys = None
) -> Iterator[Contents]:
    from .source import opened

    with error_context(path, operation), opened(path, use_mmap) as source:
        yield reader.read(source, keys)


def write(
    path: str,
    writer: ModuleType,
    contents: Contents,
    advance: ProgressCallback,
    operation: str,
    *,
    overwrite: bool = True,
) -> None:
    with error_context(path, operation), replacing(path, overwrite=overwrite) as file:
        writer.write(file, contents, advance)


def _checked_metadata(metadata: Mapping[str, str] | None, writer: ModuleType) -> dict[str, str]:
    if metadata is None:
        return {}
    if not isinstance(metadata, Mapping):
        raise TypeError(f"save: metadata must be a dict of text, not {type(metadata).__name__}")
    for key, value in metadata.items():
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(
                f"save: metadata maps text to text, not {quoted(key)} to {quoted(value)}; "
                "use str() or json.dumps()"
            )
    if metadata and not keeps_metadata(writer):
        raise ValueError("save: only .safetensors has metadata")
    return dict(metadata)


def _saved_entry(name: str, value: Operand, lacks_complex128: bool) -> Entry:
    what = f"save: {quoted(name)}"
    if isinstance(value, Array):
        return entry_of(name, as_tensor(value, what))
    from .numbers import exact_tensor, is_python_data

    x = exact_tensor(value, what)
    if lacks_complex128 and is_python_data(value) and x.dtype.name == "complex128":
        narrow = x.astype("complex64")
        if (narrow == x).all():  # otherwise the writer refuses it
            x = narrow
    return entry_of(name, x)


@op()
def save(
    path: FilePath,
    data: Any,
    /,
    *,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Write a tensor, or a tree of them, as .safetensors, .npz or .npy.

    A leaf's name is its path, such as "layers.0.weight", and a list of numbers is one leaf.
    An old file stays whole until the new one is on the disk, and a write-protected one is a
    PermissionError. Python's numbers keep their values, so a float is saved as float64. Where the
    format has names, a lone tensor is called "arr_0". `metadata` is a dict of text, which only
    .safetensors has room for: `save("w.safetensors", {"w": w}, metadata={"step": "100"})`.
    """
    path = expand_path(path, "save")
    writer = format_of(path, BINARY_FORMATS, "save")
    has_names = not path.lower().endswith(".npy")
    if not has_names and is_container(data) and not isinstance(data, list | tuple):
        raise ValueError("save: .npy holds one tensor and no names; use .npz or .safetensors")
    if data is None:
        raise TypeError("save: expected a tensor or a tree of them, not None")
    for key in data if isinstance(data, Mapping) else ():
        if not isinstance(key, str):
            raise TypeError(f"save: a name must be text, not {quoted(key)}")
    metadata = _checked_metadata(metadata, writer)
    is_safetensors = path.lower().endswith(".safetensors")
    named = named_leaves(data, "save") if has_names else {UNNAMED: data}
    entries = [_saved_entry(name, value, is_safetensors) for name, value in named.items()]
    write(path, writer, Contents(entries, metadata), int, "save")


@op()
def load(
    path: FilePath,
    /,
    *,
    keys: Iterable[str] | None = None,
    like: Any = None,
    mmap: bool = False,
    device: DeviceLike | None = None,
) -> Any:
    """Return the tensor of a .npy file, or the dict of a .safetensors or .npz file.

    A .npz file that `scipy.sparse.save_npz` wrote gives a `SparseTensor`, with no need of SciPy.
    The .json index of a sharded checkpoint gives one dict for all its shards. With `keys`, only
    those names are read, and the rest of the file may hold anything: `load("data.npz",
    keys=["x", "y"])`. With `mmap`, tensors on the CPU are read-only and are read as they are used.
    With `like`, the result is that tree with the file's values: `load(path, like=state)`.
    Nothing is ever unpickled. A damaged file is a ValueError, and an unknown key a KeyError.
    """
    check_untraced("load")
    path = expand_path(path, "load")
    reader = format_of(path, LOADED_FORMATS, "load")
    chosen = None if device is None else as_device(device, "load")
    if like is not None and keys is not None:
        raise TypeError("load: like= says what to read, so it takes no keys=")
    keys = keys if like is None else named_leaves(like, "load")
    device = "cpu" if like is not None else chosen or default_device()
    with reading(path, reader, bool(mmap), "load", as_keys(keys, "load")) as contents:
        if contents.sparse_format is not None:
            from .sparse_npz import read_sparse

            return read_sparse(contents, contents.sparse_format).to(device=device)
        tensors = {
            entry.name: convert(entry.read(), None, device, None, "load")
            for entry in contents.entries
        }
    if like is not None:
        return restore_tree(like, tensors, chosen)
    return tensors if contents.is_named else tensors[UNNAMED]


def load_metadata(path: FilePath, /) -> dict[str, str]:
    """Return the metadata of any file that `load` takes, without reading its tensors.

    After `save(path, w, metadata={"step": "100"})`, `load_metadata(path)["step"]` is "100". A
    sharded checkpoint has that of its shards, where they agree, and NumPy's formats have none.
    """
    path = expand_path(path, "load_metadata")
    reader = format_of(path, LOADED_FORMATS, "load_metadata")
    with reading(path, reader, False, "load_metadata") as contents:
        return dict(contents.metadata)
