"""The sparse array that `scipy.sparse.save_npz` spreads over the members of a .npz file."""

from __future__ import annotations

from .._ops.sparse import layout as layout  # which gives the class its layout
from .._ops.sparse.entries import checked_shape
from .._ops.sparse.formats import INDEX_ARRAYS, format_entries
from .._ops.sparse.tensor import SparseTensor
from .contents import Contents, Entry, FormatError, listed, quoted

_MARKS = ("format", "_is_array")


def read_sparse(contents: Contents, format: str) -> SparseTensor:
    """Return it on the CPU."""
    members = {each.name: each for each in contents.members if each.name not in _MARKS}
    what = f"its sparse {format} array"
    if format not in INDEX_ARRAYS:
        raise FormatError(
            f"its sparse format {quoted(format)} is not one of {', '.join(INDEX_ARRAYS)}"
        )
    indices = ("coords",) if format == "coo" and "coords" in members else INDEX_ARRAYS[format]
    needed = ("shape", "data", *indices)
    if missing := [name for name in needed if name not in members]:
        raise FormatError(f"{what} lacks {listed(missing)}")
    if others := [name for name in members if name not in needed]:
        raise FormatError(f"beside {what} it has {listed(others)}; pass keys= to read members")
    arrays = {}
    for name, member in members.items():
        if not isinstance(member, Entry):
            raise FormatError(member.reason)
        arrays[name] = member.read()
    sizes, data = arrays.pop("shape"), arrays.pop("data")
    operation = f"{what} is damaged"
    if sizes.ndim != 1 or sizes.dtype.kind not in "iu":
        raise FormatError(f"{operation}: its shape is not a vector of integers")
    try:
        shape = checked_shape(sizes.tolist(), operation)
        entries = format_entries(format, arrays, data, shape, operation)
    except (ValueError, IndexError) as error:
        raise FormatError(str(error)) from None
    return SparseTensor._of(*entries, None, "load")
