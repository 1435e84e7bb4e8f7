"""Classifies scikit-learn's digits with a convolutional network whose shapes are inferred.

The model states its three hidden widths, and that a kernel is 3 by 3, which no data can tell.
The sizes of the images, the channels and the number of classes come from the data.
"""

import argparse
import sys

import tensorx as tx
from tensorx import Tensor, dsl

BATCH = 64


def convolve(name: str, x: dsl.Term, width: int, stride: int) -> dsl.Term:
    spec = f"... | {stride}*y=+u, {stride}*x=+v, c; u, v, c -> m => ... | y, x, m"
    sums = dsl.einsum(spec, x, dsl.param(f"{name}.kernel"), sizes={"u": 3, "v": 3})
    return dsl.relu(sums + dsl.param(f"{name}.bias", value=0, output=[width]))


def classify(images: dsl.Term) -> dsl.Term:
    x = convolve("second", convolve("first", images, 16, stride=1), 32, stride=2)
    x = dsl.relu(dsl.param("hidden.weight") @ x + dsl.param("hidden.bias", value=0, output=[64]))
    return dsl.param("last.weight") @ x + dsl.param("last.bias", value=0)


def cross_entropy(logits: dsl.Term, one_hot: dsl.Term) -> dsl.Term:
    shifted = logits - dsl.stop_gradient(dsl.einmax1("...|c => ...|", logits))
    log_shares = shifted - dsl.log(dsl.einsum1("...|c => ...|", dsl.exp(shifted)))
    count = dsl.Dim()
    total = dsl.einsum("...|c; ...|c =>", log_shares, one_hot, capture={"...": count})
    return -total / dsl.embed_dim(count)


def read_digits() -> tuple[Tensor, Tensor]:
    """Return (image, row, column, channel) and the labels, always in the same shuffled order."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    order, _ = tx.random.permutation(tx.Generator(0), len(digits.target))
    images = tx.tensor(digits.images[..., None] / 16, dtype=tx.float32)
    return images[order], tx.tensor(digits.target)[order]


def train(images: Tensor, labels: Tensor, epochs: int, seed: int) -> dsl.Program:
    one_hot = labels[:, None] == tx.arange(int(labels.max()) + 1)
    x = dsl.term(label="images", batch=[BATCH], output=images.shape[1:])
    y = dsl.term(label="one_hot", batch=[BATCH], output=one_hot.shape[1:])
    program = dsl.build(cross_entropy(classify(x), y), seed)
    optimizer, generator = tx.optim.AdamW(program.parameters), tx.Generator(seed)
    for epoch in range(epochs):
        optimizer.lr = 1e-2 * (1 - epoch / epochs)
        order, generator = tx.random.permutation(generator, len(images))
        for batch in order[: len(order) // BATCH * BATCH].reshape(-1, BATCH):
            optimizer.zero_grad()
            program(images=images[batch], one_hot=one_hot[batch]).backward()
            optimizer.step()
    return program


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    with tx.defaults(device=options.device):
        images, labels = read_digits()
        held_out = len(images) // 4
        trained = train(images[held_out:], labels[held_out:], options.epochs, options.seed)
        for name, x in trained.parameters.items():
            print(f"{name:14} {x.shape}")
        with tx.no_grad():
            logits = dsl.build(classify(dsl.rebatch(images[:held_out])), share=trained)()
        right = int((logits.argmax(-1) == labels[:held_out]).sum())
    print(f"accuracy {right / held_out:.1%} on {held_out} held-out images")


if __name__ == "__main__":
    try:
        main()
    except (ImportError, ValueError, RuntimeError) as error:
        sys.exit(f"digits.py: {error}")
