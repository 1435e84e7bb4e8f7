"""Turns the catalog and a user's filters into cases."""

import difflib
from collections.abc import Sequence
from fnmatch import fnmatchcase

from tensorx._backends.cpu.machine import memory_bytes
from tensorx._cli import dtypes
from tensorx._cli.bench.case import Case, Group, Operation
from tensorx._cli.bench.catalog import GROUPS
from tensorx._cli.bench.sizes import parse_size
from tensorx._cli.errors import CommandError

_ENTRIES = [(group, operation) for group in GROUPS for operation in group.operations]
_LIST_ITEM_BYTES = 32  # a pointer and a Python float
_CUDA_TENSOR_BYTES = 256 << 20  # several times the largest L2 cache


def select_cases(
    operations: Sequence[str] = (),
    dtype_names: Sequence[str] = (),
    size_names: Sequence[str] = (),
    *,
    quick: bool = False,
    on_cuda: bool = False,
) -> list[Case]:
    """Return the cases asked for. Dtypes and sizes replace each operation's usual ones."""
    wanted_dtypes = list(dict.fromkeys(d for name in dtype_names for d in _parse_dtypes(name)))
    wanted_sizes = list(dict.fromkeys(map(parse_size, size_names)))
    for pattern in operations:
        _require_match(pattern)
    if operations:
        entries = [entry for entry in _ENTRIES if any(_matches(p, *entry) for p in operations)]
    else:
        entries = [(group, op) for group, op in _ENTRIES if op.quick or not quick]
    if on_cuda:
        first = entries[0][0]
        entries = [(group, op) for group, op in entries if not group.host_only]
        if not entries:
            raise CommandError(f"the {first.name} group runs on the CPU only")

    cases = [
        Case(group, operation, dtype, size)
        for group, operation in entries
        for dtype, size in _grid(operation, wanted_dtypes, wanted_sizes, quick, on_cuda)
        if dtype in operation.allowed
    ]
    if not cases:
        raise CommandError(f"none of the chosen operations takes {' or '.join(wanted_dtypes)}")
    fitting = [case for case in cases if case.size <= case.largest_size]
    if not fitting:
        group, operation, limit = cases[0].group, cases[0].operation, cases[0].largest_size
        limited = f"the {group.name} group" if limit == group.largest_size else operation.name
        raise CommandError(f"{limited} takes at most {limit} elements")
    return fitting


def require_memory(cases: Sequence[Case], libraries: int) -> None:
    """Refuse cases whose inputs, held by every library at once, cannot fit in memory."""
    usable = memory_bytes()
    for case in cases:
        as_list = case.operation.form == "list"
        held = case.input_elements * _LIST_ITEM_BYTES if as_list else case.input_bytes
        # One library at a time also has a result and temporaries.
        needed = held * (libraries + 2)
        if needed > usable:
            raise CommandError(
                f"{case.key} needs about {needed / 1e9:.0f} GB of memory "
                f"and this process may use {usable / 1e9:.0f} GB"
            )


def _grid(
    operation: Operation,
    wanted_dtypes: Sequence[str],
    wanted_sizes: Sequence[int],
    quick: bool,
    on_cuda: bool,
) -> list[tuple[str, int]]:
    usual = slice(1 if quick else None)
    names = wanted_dtypes or operation.dtypes[usual]
    grid = []
    for dtype in names:
        cuda_sizes = operation.cuda_sizes or (_CUDA_TENSOR_BYTES // dtypes.item_size(dtype),)
        sizes = wanted_sizes or (cuda_sizes if on_cuda else operation.sizes)[usual]
        every_size = wanted_dtypes or wanted_sizes or dtype == names[0]
        grid += [(dtype, size) for size in sorted(sizes if every_size else sizes[:1])]
    return grid


def _names(group: Group, operation: Operation) -> tuple[str, ...]:
    family = operation.name.partition(".")[0]
    return group.name, family, operation.name, f"{group.name}/{operation.name}"


def _matches(pattern: str, group: Group, operation: Operation) -> bool:
    return any(fnmatchcase(name, pattern.lower()) for name in _names(group, operation))


def _require_match(pattern: str) -> None:
    if not any(_matches(pattern, *entry) for entry in _ENTRIES):
        known = {name for entry in _ENTRIES for name in _names(*entry)}
        close = difflib.get_close_matches(pattern, known, n=1)
        hint = f"did you mean {close[0]!r}?" if close else "--list shows them all"
        raise CommandError(f"no operation or group matches {pattern!r}; {hint}")


def _parse_dtypes(text: str) -> tuple[str, ...]:
    name = dtypes.parse_dtype(text, "all")
    return dtypes.ALL if name == "all" else (name,)
