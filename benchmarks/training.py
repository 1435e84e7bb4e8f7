"""The step of examples/train.py beside the same in PyTorch: losses, time and memory. For Linux."""

import argparse
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tensorx as tx
from tensorx._cli.terminal import show_table

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "examples"))
import train  # noqa: E402

LEARNING_RATE, WARM_UP, COMPARED = 1e-3, 20, 100


class Run(NamedTuple):
    losses: list[float]
    seconds: float  # the median step
    peak: float  # MiB, beyond the process before its first step
    gained: float  # MiB, from the end of the warm-up to the last step


def resident(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def torch_step(weights: train.Weights) -> Callable[[tx.Tensor], float]:
    import torch
    from torch.nn import functional as nn

    w = {name: torch.tensor(x.detach().numpy(), requires_grad=True) for name, x in weights.items()}
    optimizer = torch.optim.AdamW(w.values(), LEARNING_RATE, fused=True)

    def norm(x: Any, name: str) -> Any:
        return nn.layer_norm(x, x.shape[-1:], w[name])

    def loss_of(batch: Any) -> Any:
        x = nn.embedding(batch[:, :-1], w["bytes"]) + w["positions"]
        for i in range(sum(name.endswith(".qkv") for name in w)):
            qkv = nn.linear(norm(x, f"{i}.norm1"), w[f"{i}.qkv"])
            q, k, v = qkv.reshape(*x.shape[:2], 3, -1, train.HEAD).permute(2, 0, 3, 1, 4)
            heads = nn.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + nn.linear(heads.transpose(1, 2).flatten(2), w[f"{i}.merge"])
            hidden = nn.gelu(nn.linear(norm(x, f"{i}.norm2"), w[f"{i}.up"]))
            x = x + nn.linear(hidden, w[f"{i}.down"])
        logits = nn.linear(norm(x, "norm"), w["bytes"])
        return nn.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())

    def step(batch: tx.Tensor) -> float:
        optimizer.zero_grad()
        loss = loss_of(torch.from_dlpack(batch))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(w.values(), 1.0)
        optimizer.step()
        return loss.item()

    return step


def measure(library: str, options: argparse.Namespace) -> Run:
    text = tx.tensor(b"".join(path.read_bytes() for path in sorted(ROOT.glob("docs/*.md"))))
    for_weights, for_batches = tx.Generator(0).split()
    weights = train.initial_weights(for_weights, options.layers, options.width, options.context)
    if library == "torch":
        step = torch_step(weights)
    else:
        step = partial(train.take_step, weights, tx.optim.AdamW(weights, LEARNING_RATE))
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = warm = resident("VmRSS")
    losses, seconds = [], []
    for number in range(options.steps):
        batch = train.draw_batch(for_batches.fold_in(number), text, options.batch, options.context)
        started = time.perf_counter()
        losses.append(float(step(batch)))
        seconds.append(time.perf_counter() - started)
        if number == WARM_UP:
            warm = resident("VmRSS")
    peak, gained = resident("VmHWM") - before, resident("VmRSS") - warm
    return Run(losses, statistics.median(seconds), peak, gained)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = {"steps": 1000, "batch": 16, "context": 128, "layers": 4, "width": 128}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=train.positive, default=default)
    options, runs = parser.parse_args(), {}
    for library in ("tensorx", "torch"):  # each in a new process
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            runs[library] = pool.submit(measure, library, options).result()
    rows = [
        [name, f"{r.seconds * 1e3:.1f}", f"{r.peak:.0f}", f"{r.gained:.1f}", f"{r.losses[-1]:.4f}"]
        for name, r in runs.items()
    ]
    show_table(["", "ms a step", "peak MiB", "gained MiB", "last loss"], rows)
    ours, theirs = runs.values()
    gaps = [abs(a / b - 1) for a, b in zip(ours.losses, theirs.losses, strict=True)]
    print(f"speed-up {theirs.seconds / ours.seconds:.2f}x")
    print(
        f"losses differ by {max(gaps[:COMPARED]):.1e} in {COMPARED} steps, {max(gaps):.1e} in all"
    )
    return 0 if max(gaps[:COMPARED]) < 1e-3 else 1


if __name__ == "__main__":
    sys.exit(main())
