"""The ResNet of examples/classify.py beside timm's: the time of a batch, and the logits."""

import argparse
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import timm
import torch

import tensorx as tx
from tensorx._cli.terminal import show_table

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
from classify import resnet
from pretrained import read_weights


def best_seconds(run: Callable[[], object]) -> float:
    time.sleep(0.3)  # until the other library's threads sleep
    return min(timeit.repeat(run, number=1, repeat=10))


def compare(name: str, batch: int) -> tuple[list[str], bool]:
    weights = read_weights(name, "float32", "cpu")
    peer = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    images, _ = tx.random.normal(tx.Generator(0), (batch, 3, 224, 224))
    runs = lambda: resnet(weights, images), lambda: peer(torch.from_dlpack(images))
    with torch.inference_mode():
        found, wanted = (tx.asarray(run()) for run in runs)
        own, other = map(best_seconds, runs)
    error = float((found - wanted).abs().max() / wanted.abs().max())
    cells = [f"{own * 1e3:.1f}", f"{other * 1e3:.1f}", f"{other / own:.2f}x", f"{error:.1e}"]
    return [str(batch), *cells], error <= 1e-4


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="timm/resnet18.a1_in1k")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 16])
    options = parser.parse_args()
    rows = [compare(options.model, batch) for batch in options.batch]
    show_table(
        ["batch", "tensorx ms", "timm ms", "speed-up", "logits' error"], [r[0] for r in rows]
    )
    return 0 if all(agrees for _, agrees in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
