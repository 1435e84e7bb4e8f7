"""Taking nested containers apart and rebuilding them. `tensorx.tree` is the public part."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Path = tuple[Any, ...]  # the keys that lead from the root
_IsLeaf = Callable[[Any], bool] | None
_MAX_DEPTH = 100


class _Kind(NamedTuple):
    """How one class of containers is taken apart and rebuilt."""

    split: Callable[[Any], tuple[Sequence[Any], Iterable[Any], Any]]  # keys, children, static data
    build: Callable[[type, Any, Any, list[Any]], Any]  # takes the class, and those in that order


class Structure(NamedTuple):
    """A tree without its leaves. Two are equal if their containers and keys are."""

    container: type | None  # None for a leaf
    keys: Sequence[Any] = ()
    static: Any = None
    children: tuple[Structure, ...] = ()

    @property
    def num_leaves(self) -> int:
        return 1 if self.container is None else sum(child.num_leaves for child in self.children)


def _build_mapping(cls: type, keys: Any, factory: Any, children: list[Any]) -> Any:
    items = zip(keys, children, strict=True)
    if cls is defaultdict:
        return defaultdict(factory, items)
    return OrderedDict(items) if cls is OrderedDict else dict(items)


def _split_dataclass(x: Any) -> tuple[Sequence[Any], Iterable[Any], Any]:
    """Attributes that are not fields count as children if they hold arrays."""
    import dataclasses  # which whoever made x has imported

    is_child = {f.name: not f.metadata.get("static") for f in dataclasses.fields(x)}
    for key, value in getattr(x, "__dict__", {}).items():
        if key not in is_child:
            items = value.values() if isinstance(value, dict) else value
            items = items if isinstance(value, dict | list | tuple) else [value]
            is_child[key] = any(hasattr(item, "__dlpack__") for item in items)
    keys = tuple(key for key in is_child if is_child[key] and hasattr(x, key))
    static = tuple((key, getattr(x, key)) for key in is_child if not is_child[key])
    return keys, [getattr(x, key) for key in keys], static


def _build_dataclass(cls: Any, keys: Any, static: Any, children: list[Any]) -> Any:
    x = object.__new__(cls)  # `__post_init__` has had its effect on the values already
    for key, value in (*zip(keys, children, strict=True), *static):
        object.__setattr__(x, key, value)
    return x


_NONE = _Kind(lambda _: ((), (), None), lambda *_: None)
_SEQUENCE = _Kind(lambda x: (range(len(x)), x, None), lambda cls, _, __, items: cls(items))
_NAMED_TUPLE = _Kind(lambda x: (x._fields, x, None), lambda cls, _, __, items: cls(*items))
_MAPPING = _Kind(
    lambda x: (tuple(x), x.values(), x.default_factory if type(x) is defaultdict else None),
    _build_mapping,
)
_DATACLASS = _Kind(_split_dataclass, _build_dataclass)
_kinds = {type(None): _NONE, list: _SEQUENCE, tuple: _SEQUENCE, dict: _MAPPING}


def _kind_of(cls: type) -> _Kind | None:
    if cls in _kinds:
        return _kinds[cls]
    if issubclass(cls, (list, tuple)):
        return _NAMED_TUPLE if hasattr(cls, "_fields") else _SEQUENCE
    if issubclass(cls, Mapping):
        return _MAPPING
    return _DATACLASS if hasattr(cls, "__dataclass_fields__") else None


def _opened(x: Any, is_leaf: _IsLeaf, path: Path) -> _Kind | None:
    kind = None if is_leaf is not None and is_leaf(x) else _kind_of(type(x))
    if kind is not None and len(path) >= _MAX_DEPTH:
        raise ValueError(f"tree: it holds itself, or is nested over {_MAX_DEPTH} deep")
    return kind


def is_container(x: Any) -> bool:
    return _kind_of(type(x)) is not None


def path_name(path: Path) -> str:
    """Return a name such as "layers.0.weight"."""
    return ".".join([str(key) for key in path])


def with_paths(tree: Any, is_leaf: _IsLeaf = None, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield each leaf with the keys that lead to it."""
    kind = _opened(tree, is_leaf, path)
    if kind is None:
        yield path, tree
        return
    keys, children, _ = kind.split(tree)
    for key, child in zip(keys, children, strict=True):
        yield from with_paths(child, is_leaf, (*path, key))


def leaves(tree: Any, is_leaf: _IsLeaf = None) -> list[Any]:
    """Return the leaves of `tree`. Whatever `is_leaf` is true of counts as one.

    For example, `tx.tree.leaves({"a": 1, "b": [2, None]})` is `[1, 2]`.
    """
    return [leaf for _, leaf in with_paths(tree, is_leaf)]


def _structure(x: Any, found: list[Any], is_leaf: _IsLeaf, path: Path) -> Structure:
    kind = _opened(x, is_leaf, path)
    if kind is None:
        found.append(x)
        return Structure(None)
    keys, children, static = kind.split(x)
    pairs = zip(keys, children, strict=True)
    below = [_structure(child, found, is_leaf, (*path, key)) for key, child in pairs]
    return Structure(type(x), keys, static, tuple(below))


def flatten(tree: Any, is_leaf: _IsLeaf = None) -> tuple[list[Any], Structure]:
    """Return the leaves of `tree`, and the structure that `unflatten` puts them back into.

    Whatever `is_leaf` is true of counts as a leaf: `values, structure = tx.tree.flatten(model)`.
    """
    found: list[Any] = []
    return found, _structure(tree, found, is_leaf, ())


def _filled(structure: Structure, values: Iterator[Any]) -> Any:
    cls, keys, static, children = structure
    if cls is None or (kind := _kind_of(cls)) is None:
        return next(values)
    return kind.build(cls, keys, static, [_filled(child, values) for child in children])


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """Return a tree with the `structure` that `flatten` gave, and these `leaves`.

    For example, `tx.tree.unflatten(tx.tree.flatten({"a": 1})[1], [5])` is `{"a": 5}`.
    """
    if not isinstance(structure, Structure):
        raise TypeError(f"unflatten: expected a structure first, not {type(structure).__name__}")
    values = list(leaves)
    if len(values) != structure.num_leaves:
        raise ValueError(f"unflatten: expected {structure.num_leaves} leaves, not {len(values)}")
    return _filled(structure, iter(values))


def _matched(other: Any, cls: type, keys: Sequence[Any], static: Any, path: Path) -> list[Any]:
    """Return the children of `other`, which must be such a container, in the order of `keys`."""
    kind, where = _kind_of(type(other)), f"at {path_name(path)!r}" if path else "at the root"
    if kind is None or not (type(other) is cls or kind is _MAPPING is _kind_of(cls)):
        raise ValueError(
            f"tree: {where} one tree has {cls.__name__} and another {type(other).__name__}"
        )
    own_keys, children, own_static = kind.split(other)
    by_key = dict(zip(own_keys, children, strict=True))
    if odd := by_key.keys() ^ set(keys):
        raise ValueError(f"tree: {where} only one tree has {min(odd, key=str)!r}")
    if kind is not _MAPPING and own_static != static:
        raise ValueError(f"tree: {where} the static data differ: {static!r} and {own_static!r}")
    return [by_key[key] for key in keys]


def leaves_like(structure: Structure, tree: Any, path: Path = ()) -> Iterator[Any]:
    """Yield what `tree` has in the place of each of the structure's leaves."""
    cls, keys, static, below = structure
    if cls is None:
        yield tree
        return
    for key, part, child in zip(keys, below, _matched(tree, cls, keys, static, path), strict=True):
        yield from leaves_like(part, child, (*path, key))


def _mapped(f: Callable[..., Any], x: Any, rest: Any, is_leaf: _IsLeaf, path: Path) -> Any:
    kind = _opened(x, is_leaf, path)
    if kind is None:
        return f(x, *rest)
    keys, children, static = kind.split(x)
    others = [_matched(other, type(x), keys, static, path) for other in rest]
    rows = zip(keys, children, *others, strict=True)
    found = [_mapped(f, row[1], row[2:], is_leaf, (*path, row[0])) for row in rows]
    return kind.build(type(x), keys, static, found)


def map(f: Callable[..., Any], tree: Any, *rest: Any, is_leaf: _IsLeaf = None) -> Any:
    """Return `tree` with `f` applied to each leaf, and to what the `rest` have in its place.

    Dicts are matched by key, and whatever `is_leaf` is true of counts as a leaf. A step of descent
    is `tx.tree.map(lambda w, g: w - 0.1 * g, weights, gradients)`.
    """
    return _mapped(f, tree, rest, is_leaf, ())


def substitute(f: Callable[[Any], Any], tree: Any, path: Path = ()) -> Any:
    """Return what `map` does, but with the very containers in which `f` has replaced nothing."""
    kind = _opened(tree, None, path)
    if kind is None:
        return f(tree)
    keys, children, static = kind.split(tree)
    old = list(children)
    new = [substitute(f, child, (*path, key)) for key, child in zip(keys, old, strict=True)]
    same = all(a is b for a, b in zip(old, new, strict=True))
    return tree if same else kind.build(type(tree), keys, static, new)


def register(
    cls: type,
    flatten: Callable[[Any], tuple[Iterable[Any] | Mapping[Any, Any], Any]],
    unflatten: Callable[[Any, Any], Any],
) -> None:
    """Make the instances of `cls` containers.

    `flatten(x)` returns the children and any static data, and `unflatten(static, children)` a new
    instance. Children in a dict come back in one, and its keys name them in files:
    `tx.tree.register(Box, lambda box: (vars(box), None), lambda _, parts: Box(**parts))`.
    """
    if not (isinstance(cls, type) and callable(flatten) and callable(unflatten)):
        raise TypeError("register: expected a class and two functions")
    if cls in _kinds:
        raise ValueError(f"register: {cls.__name__} is registered already")

    def split(x: Any) -> tuple[Sequence[Any], Iterable[Any], Any]:
        children, static = flatten(x)
        if isinstance(children, Mapping):
            return tuple(children), children.values(), static
        listed = tuple(children)
        return range(len(listed)), listed, static

    def build(_: type, keys: Any, static: Any, children: list[Any]) -> Any:
        named = not isinstance(keys, range)
        return unflatten(static, dict(zip(keys, children, strict=True)) if named else children)

    _kinds[cls] = _Kind(split, build)
