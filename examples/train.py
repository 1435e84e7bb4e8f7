"""Trains a small transformer to predict the next byte of a text file."""

import argparse
import sys
from pathlib import Path

from rich.progress import Progress

import tensorx as tx
from tensorx import Tensor, nn

Weights = dict[str, Tensor]
HEAD = 32  # features


def initial_weights(generator: tx.Generator, layers: int, width: int, context: int) -> Weights:
    shapes = {"bytes": (256, width), "positions": (context, width)}
    for i in range(layers):
        shapes |= {f"{i}.qkv": (3 * width, width), f"{i}.merge": (width, width)}
        shapes |= {f"{i}.up": (4 * width, width), f"{i}.down": (width, 4 * width)}
    weights = {}
    for name, shape in shapes.items():
        weights[name], generator = tx.random.normal(generator, shape, std=0.02)
    for name in ["norm", *(f"{i}.norm{n}" for i in range(layers) for n in (1, 2))]:
        weights[name] = tx.ones(width)
    return {name: x.requires_grad_() for name, x in weights.items()}


def loss_of(w: Weights, batch: Tensor) -> Tensor:
    """Each row of the batch is one byte longer than the context."""
    x = nn.embedding(batch[:, :-1], w["bytes"]) + w["positions"]
    for i in range(sum(name.endswith(".qkv") for name in w)):
        qkv = nn.linear(nn.layer_norm(x, w[f"{i}.norm1"]), w[f"{i}.qkv"])
        q, k, v = qkv.reshape(*x.shape[:2], 3, -1, HEAD).permute(2, 0, 3, 1, 4)
        heads = nn.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + nn.linear(heads.transpose(1, 2).flatten(2), w[f"{i}.merge"])
        hidden = nn.gelu(nn.linear(nn.layer_norm(x, w[f"{i}.norm2"]), w[f"{i}.up"]))
        x = x + nn.linear(hidden, w[f"{i}.down"])
    logits = nn.linear(nn.layer_norm(x, w["norm"]), w["bytes"])
    return nn.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())


def draw_batch(generator: tx.Generator, text: Tensor, size: int, context: int) -> Tensor:
    starts, _ = tx.random.integers(generator, (size, 1), 0, len(text) - context)
    return text[starts + tx.arange(context + 1)].astype(tx.int64)


@tx.jit
def take_step(weights: Weights, optimizer: tx.optim.AdamW, batch: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss = loss_of(weights, batch)
    loss.backward()
    tx.optim.clip_grad_norm_(weights, 1.0)
    optimizer.step()
    return loss


def save(path: Path, weights: Weights, optimizer: tx.optim.AdamW, losses: list[float]) -> None:
    state = {f"weights/{name}": x.detach() for name, x in weights.items()}
    tx.save(path, state | optimizer.state_dict() | {"losses": tx.tensor(losses)})


def resume(path: Path, weights: Weights, optimizer: tx.optim.AdamW) -> list[float]:
    state = tx.load(path)
    assert isinstance(state, dict)
    stored = {name: state.pop(name) for name in list(state) if name.startswith("weights/")}
    wanted = {f"weights/{name}": x.shape for name, x in weights.items()}
    if {name: x.shape for name, x in stored.items()} != wanted:
        raise ValueError(f"{path} is of a model with other --layers, --width or --context")
    for name, x in weights.items():
        x.detach().fill_(stored[f"weights/{name}"].to(x.device))
    losses: list[float] = state.pop("losses").tolist()
    optimizer.load_state_dict(state)
    return losses


def plot(path: Path, losses: list[float]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    figure.add_subplot(xlabel="step", ylabel="loss (nats a byte)").plot(losses)
    figure.savefig(path)


def stamp(path: Path) -> tuple[int, int] | None:
    """Return something that changes whenever the file is saved."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


def train(options: argparse.Namespace) -> None:
    text = tx.tensor(options.text.read_bytes(), dtype=tx.uint8)
    if len(text) <= options.context:
        raise ValueError(f"{options.text} must be longer than the context, {options.context} bytes")
    for_weights, for_batches = tx.Generator(options.seed).split()
    weights = initial_weights(for_weights, options.layers, options.width, options.context)
    optimizer = tx.optim.AdamW(weights, 2e-3)
    checkpoint = options.out / "checkpoint.safetensors"
    known = stamp(checkpoint)
    if known and not options.resume:
        raise ValueError(f"{checkpoint} exists; pass --resume, or another --out")
    losses = resume(checkpoint, weights, optimizer) if options.resume else []
    if options.lr is not None:
        optimizer.lr = options.lr
    options.out.mkdir(parents=True, exist_ok=True)
    with Progress() as progress:
        bar = progress.add_task("loss", total=options.steps, completed=len(losses))
        for step in range(len(losses), options.steps):
            # A step's batch depends on its number alone, so a resumed run repeats every bit.
            batch = draw_batch(for_batches.fold_in(step), text, options.batch, options.context)
            losses.append(take_step(weights, optimizer, batch).item())
            progress.update(bar, advance=1, description=f"loss {losses[-1]:.3f}")
            if len(losses) % options.save_every == 0 or len(losses) == options.steps:
                if stamp(checkpoint) not in (known, None):
                    raise ValueError(f"another run has written {checkpoint}; pass another --out")
                save(checkpoint, weights, optimizer, losses)
                known = stamp(checkpoint)
    plot(options.out / "loss.png", losses)
    print(f"loss {losses[-1]:.4f} after {len(losses)} steps; see {options.out}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=user_path)
    parser.add_argument(
        "--out", type=user_path, default=Path("run"), help="for the checkpoint and plot"
    )
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint")
    sizes = {
        "steps": 500,
        "save-every": 100,
        "batch": 16,
        "context": 128,
        "layers": 4,
        "width": 128,
    }
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=positive, default=default, help=f"default {default}")
    parser.add_argument("--lr", type=float, help="default 0.002, or the checkpoint's")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    if options.width % HEAD:
        parser.error(f"--width must be a multiple of {HEAD}")
    with tx.defaults(device=options.device):
        train(options)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"train.py: {error}")
