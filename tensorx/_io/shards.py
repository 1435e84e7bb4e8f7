"""A sharded checkpoint, as Hugging Face writes it: a JSON index beside .safetensors files."""

from __future__ import annotations

import errno
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from . import safetensors
from .contents import Contents, FormatError, Keys, Member, quoted, select_names
from .json_text import parse_json
from .source import Source, opened


def is_index(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("weight_map"), dict)


def read(source: Source, keys: Keys) -> Contents:
    document = parse_json(source.file.read(), "the file")
    if not is_index(document):
        raise FormatError(
            'it has no object "weight_map", so it is not the index of a sharded checkpoint; '
            "`tensorx convert` reads numbers from JSON"
        )
    return read_index(source, document, keys)


def read_index(source: Source, document: Any, keys: Keys) -> Contents:
    """Open only the shards that hold the chosen names."""
    shard_of = document["weight_map"]
    names, by_shard = select_names(shard_of, keys), defaultdict(list)
    for name in names:
        by_shard[_checked_shard(name, shard_of[name])].append(name)
    shards = [_read_shard(source, shard, held) for shard, held in by_shard.items()]
    members: dict[str, Member] = {each.name: each for shard in shards for each in shard.members}
    return Contents(
        [members[name] for name in names], _merge_metadata([each.metadata for each in shards])
    )


def _checked_shard(name: str, shard: object) -> str:
    """Validate a shard's file name.

    Symlinks are not resolved, because those in the Hugging Face cache point outside the folder.
    """
    placed = f"{quoted(name)} is said to be in {quoted(shard)}"
    if not isinstance(shard, str) or not shard.isprintable():
        raise FormatError(f"{placed}, which is not the name of a file")
    if os.path.isabs(shard) or os.pardir in shard.split(os.sep):
        raise FormatError(f"{placed}, which leaves the folder of the index")
    if not shard.lower().endswith(".safetensors"):
        raise FormatError(f"{placed}; shards must be .safetensors, and pickles are never loaded")
    return shard


def _read_shard(index: Source, shard: str, names: Sequence[str]) -> Contents:
    path = os.path.join(os.path.dirname(index.stamp.path), shard)
    try:
        with opened(path, index.mapped is not None) as source:
            whole = safetensors.read(source, None)
    except FormatError as error:
        raise FormatError(f"the shard {quoted(shard)}: {error}") from None
    except FileNotFoundError:
        missing = f"{os.path.basename(index.stamp.path)} names a shard that is missing"
        raise FileNotFoundError(errno.ENOENT, missing, path) from None
    members = {member.name: member for member in whole.members}
    for name in names:
        if name not in members:
            raise FormatError(f"{quoted(name)} is said to be in {quoted(shard)}, which lacks it")
    return whole._replace(members=[members[name] for name in names])


def _merge_metadata(metadata: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Merge the shards' metadata, dropping keys whose values conflict."""
    merged = {key: value for each in metadata for key, value in each.items()}
    return {k: v for k, v in merged.items() if all(each.get(k, v) == v for each in metadata)}
