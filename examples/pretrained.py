"""Finding a model's files, by name on the Hugging Face hub or in a folder."""

import json
from pathlib import Path
from typing import Any

import tensorx as tx

Weights = dict[str, tx.Tensor]


def find_file(model: str, name: str) -> Path:
    if Path(model).is_dir():
        return Path(model, name)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, name))


def read_config(model: str) -> Any:
    return json.loads(find_file(model, "config.json").read_bytes())


def read_weights(model: str, dtype: str, device: str) -> Weights:
    stored = tx.load(find_file(model, "model.safetensors"), mmap=True)
    assert isinstance(stored, dict)
    return {name: x.to(dtype, device, copy=True) for name, x in stored.items()}
