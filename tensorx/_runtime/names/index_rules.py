"""How names follow x[key]."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..._core import as_tensor, given_names, stripped, unify
from .call import Call

if TYPE_CHECKING:
    from ..._core import Names, Tensor


def _as_index(item: Any) -> Tensor | int | slice | None:
    """Return a tensor for an advanced index, and an int for any integer."""
    if item is None or (isinstance(item, slice | int) and not isinstance(item, bool)):
        return item
    if hasattr(item, "__index__") and not hasattr(item, "ndim") and not isinstance(item, bool):
        return 0
    index = as_tensor(item, "index")
    return index if index.ndim or index.dtype.kind == "b" else 0


def _width(item: Tensor | int | slice | None) -> int:
    """Return how many axes an item of a key uses."""
    if item is None or isinstance(item, slice | int):
        return int(item is not None)
    return item.ndim if item.dtype.kind == "b" else 1


def selected(names: Names, key: Any) -> Names:
    """The axes of the indices lie where NumPy puts them. A lone vector keeps its axis's name."""
    given = key if isinstance(key, tuple) else (key,)
    items = [... if item is ... else _as_index(item) for item in given]
    spare = max(len(names) - sum(_width(item) for item in items if item is not ...), 0)
    axis = 0
    kept: list[str | None] = []
    blocks: list[tuple[Names, Names]] = []  # an index's names, and those of the axes that it uses
    places: dict[int, int] = {}  # from its place in the key to that in the result
    for place, item in enumerate(items):
        width = spare if item is ... else _width(item)
        used, axis = names[axis : axis + width], axis + width
        if item is None or item is ... or isinstance(item, slice):
            kept += [None] if item is None else used
            continue
        places[place] = len(kept)
        if not isinstance(item, int):
            is_mask = item.dtype.kind == "b"
            used = unify("index", used, item.names) if is_mask else used
            blocks.append(((None,) if is_mask else item.names, used))
    kept += names[axis:]
    if not blocks:
        return tuple(kept)
    new = unify("index", *(own for own, _ in blocks))
    if len(blocks) == 1 and new == (None,) and len(blocks[0][1]) == 1:
        new = blocks[0][1]
    together = max(places) - min(places) + 1 == len(places)
    start = places[min(places)] if together else 0
    return (*kept[:start], *new, *kept[start:])


def indexing(call: Call) -> Any:
    return call.run(lambda _: selected(call.names(), call["key"]))


def assignment(call: Call) -> Any:
    """The value's names must suit the part that is written. The target keeps its own."""
    names, key, value = call.names(), call["key"], given_names(call["value"])
    if value or any(map(given_names, key if isinstance(key, tuple) else (key,))):
        try:
            unify(call.name, selected(names, key), value or ())
        except (TypeError, ValueError):
            as_tensor(stripped(call[0]), call.name)[stripped(key)]  # a bad key is the true cause
            raise
    return call.run(names)
