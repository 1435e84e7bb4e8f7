"""Finding a model's files, by name on the Hugging Face hub or in a folder."""

import json
import os
from pathlib import Path
from typing import Any

import tensorx as tx

Weights = dict[str, tx.Tensor]


def find_file(model: str, name: str) -> Path:
    folder = Path(os.path.expanduser(model))
    if folder.is_dir():
        if not (folder / name).exists():
            raise FileNotFoundError(f"{model} has no {name}")
        return folder / name
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except errors.RemoteEntryNotFoundError:
        raise FileNotFoundError(f"{model} has no {name}") from None


def read_config(model: str, name: str = "config.json") -> Any:
    return json.loads(find_file(model, name).read_bytes())


def require(config: Any, **supported: list[Any]) -> None:
    """Refuse a field that is set to a value other than those listed for it."""
    for field, values in supported.items():
        if config.get(field) not in (None, *values):
            raise ValueError(f"the model's {field} is {config[field]!r}, which is not supported")


def find_weights(model: str) -> Path:
    """Return the one file of weights, or else the index of their shards."""
    try:
        return find_file(model, "model.safetensors")
    except FileNotFoundError as error:
        try:
            index = find_file(model, "model.safetensors.index.json")
        except FileNotFoundError:
            raise error from None
    for shard in sorted(set(json.loads(index.read_bytes())["weight_map"].values())):
        find_file(model, shard)  # which downloads it beside the index
    return index


def read_weights(model: str, dtype: str, device: str) -> Weights:
    stored = tx.load(find_weights(model), mmap=True)
    assert isinstance(stored, dict)
    return {name: x.to(dtype, device, copy=True) for name, x in stored.items()}
