"""Says what is in an image, with one of timm's ResNets."""

import argparse
import os
import sys
from typing import Any

from pretrained import Weights, read_config, read_weights, require

import tensorx as tx
from tensorx import Tensor, nn

# What timm assumes where a config is silent.
DEFAULTS = {
    "input_size": [3, 224, 224],
    "crop_pct": 0.875,
    "crop_mode": "center",
    "interpolation": "bicubic",
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
}


def resnet(w: Weights, images: Tensor) -> Tensor:
    """Return the logits. The weights' names say how many blocks there are, and of which kind."""

    def convolve(x: Tensor, conv: str, norm: str, stride: int) -> Tensor:
        filters = w[f"{conv}.weight"]
        x = nn.conv2d(x, filters, stride=stride, padding=filters.shape[-1] // 2)
        mean, var = w[f"{norm}.running_mean"], w[f"{norm}.running_var"]
        return nn.batch_norm(x, mean, var, w[f"{norm}.weight"], w[f"{norm}.bias"])

    x = nn.max_pool2d(convolve(images, "conv1", "bn1", 2).relu_(), 3, 2, 1)
    blocks = {tuple(name.split(".")[:2]) for name in w if name.startswith("layer")}
    for stage, number in sorted(blocks, key=lambda block: (block[0], int(block[1]))):
        block, stride = f"{stage}.{number}", 2 if number == "0" and stage != "layer1" else 1
        strides = (1, stride, 1) if f"{block}.conv3.weight" in w else (stride, 1)
        y = x
        for i, step in enumerate(strides, 1):
            y = convolve(y.relu_() if i > 1 else y, f"{block}.conv{i}", f"{block}.bn{i}", step)
        if f"{block}.downsample.0.weight" in w:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = y.add_(x).relu_()
    return nn.linear(x.mean((2, 3)), w["fc.weight"], w["fc.bias"])


def read_settings(model: str) -> dict[str, Any]:
    """Return the fields of timm's config in one dict, if `resnet` computes what they describe."""
    config = read_config(model)
    if config.get("architecture") not in [f"resnet{n}" for n in (18, 34, 50, 101, 152)]:
        raise ValueError(f"{model} is not one of timm's plain ResNets")
    changes = config.get("model_args") or {}
    harmless = {"num_classes", "drop_rate", "drop_path_rate", "drop_block_rate", "zero_init_last"}
    usual = {"in_chans": [3], "global_pool": ["avg"], "output_stride": [32]}
    require(changes, **{field: usual.get(field, []) for field in changes.keys() - harmless})
    fields = config.get("pretrained_cfg", {}) | config
    settings = DEFAULTS | {field: value for field, value in fields.items() if value is not None}
    require(settings, global_pool=["avg"], crop_mode=["center", "squash"], label_offset=[0])
    require(settings, interpolation=["nearest", "bilinear", "bicubic", "box", "hamming", "lanczos"])
    require(settings, input_size=[[3, *settings["input_size"][1:]]])
    return settings


def read_image(path: str, settings: Any, device: str) -> Tensor:
    """Return the middle as (channel, row, column), resized and scaled as timm does."""
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(Image.open(os.path.expanduser(path))).convert("RGB")
    _, height, width = settings["input_size"]
    size = [int(side / settings["crop_pct"]) for side in (width, height)]
    if settings["crop_mode"] == "center":  # keep the proportions, and cover that size
        new, old = max(zip(size, image.size, strict=True), key=lambda pair: pair[0] / pair[1])
        size = [(int if width == height else round)(side * new / old) for side in image.size]
    image = image.resize(size, Image.Resampling[settings["interpolation"].upper()])
    left, top = round((size[0] - width) / 2), round((size[1] - height) / 2)
    pixels = tx.tensor(image.crop((left, top, left + width, top + height)), device=device) / 255
    return ((pixels - settings["mean"]) / settings["std"]).permute(2, 0, 1)


def read_labels(source: str | None, settings: Any, count: int) -> dict[str, str]:
    """Return the classes' names by number: those of `source`, the model's own, or ImageNet's."""
    if source is None and (names := settings.get("label_names", settings.get("labels"))):
        return names if isinstance(names, dict) else {str(i): n for i, n in enumerate(names)}
    if source is None and count == 1000:
        source = "microsoft/resnet-50"
    labels = read_config(source).get("id2label", {}) if source else {}
    if source and len(labels) != count:
        raise ValueError(f"{source} names {len(labels)} classes, and the model has {count}")
    return labels


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a hub name or a folder")
    parser.add_argument(
        "--labels",
        help="a model whose config.json names the classes; '' prints their numbers",
    )
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)

    settings = read_settings(options.model)
    image = read_image(options.image, settings, options.device)
    try:
        logits = resnet(read_weights(options.model, "float32", options.device), image[None])[0]
    except KeyError as error:
        raise ValueError(f"{options.model} lacks the weight {error}") from None
    labels = read_labels(options.labels, settings, len(logits))
    shares, classes = logits.softmax().topk(min(5, len(logits)))
    for share, number in zip(shares.tolist(), classes.tolist(), strict=True):
        print(f"{share:6.1%}  {labels.get(str(number), number)!r}")


if __name__ == "__main__":
    try:
        main()
    except ImportError as error:
        sys.exit(f'classify.py: {error}; run pip install ".[examples]"')
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"classify.py: {error}")
