"""Says what is in an image, with one of timm's ResNets."""

import argparse
import sys
from typing import Any

from pretrained import Weights, read_config, read_weights

import tensorx as tx
from tensorx import Tensor, nn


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


def read_image(path: str, settings: Any, device: str) -> Tensor:
    """Return the middle square as (channel, row, column), scaled as in training."""
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    side, (width, height) = min(image.size) * settings["crop_pct"], image.size
    middle = ((width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2)
    image = image.resize(settings["input_size"][1:], Image.Resampling.BICUBIC, middle)
    pixels = tx.tensor(image, device=device) / 255
    return ((pixels - settings["mean"]) / settings["std"]).permute(2, 0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a hub name or a folder")
    parser.add_argument(
        "--labels",
        default="microsoft/resnet-50",
        help="a model whose config.json names the classes; '' prints their numbers",
    )
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    config = read_config(options.model)
    if config.get("architecture") not in [f"resnet{n}" for n in (18, 34, 50, 101, 152)]:
        raise ValueError(f"{options.model} is not one of timm's plain ResNets")
    image = read_image(options.image, config["pretrained_cfg"], options.device)
    logits = resnet(read_weights(options.model, "float32", options.device), image[None])[0]
    labels = read_config(options.labels).get("id2label", {}) if options.labels else {}
    shares, classes = logits.softmax().topk(min(5, len(logits)))
    for share, number in zip(shares.tolist(), classes.tolist(), strict=True):
        print(f"{share:6.1%}  {labels.get(str(number), number)!r}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"classify.py: {error}")
