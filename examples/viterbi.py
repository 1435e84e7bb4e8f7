"""Finds when a casino swapped its die: Viterbi decoding as the gradient of max-plus products."""

import argparse
import random

import tensorx as tx
from tensorx import Tensor

MOVES = [[0.95, 0.05], [0.1, 0.9]]  # from the fair die and from the loaded one
FACES = [[1 / 6] * 6, [0.1] * 5 + [0.5]]


def viterbi(start: Tensor, moves: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
    """Return the best path's log-probability, and whether it has each [time, state].

    The arguments are log-probabilities by [state], [from, to] and [time, state]. The best score
    depends on just the evidence along its path, so its gradient marks that path, and any that tie.
    """

    def best_score(evidence: Tensor) -> Tensor:
        scores = start + evidence[0]
        for seen in evidence[1:]:
            scores = tx.tropical("i; ij => j", scores, moves) + seen
        return tx.einmax("i =>", scores)

    score, paths_through = tx.value_and_grad(best_score)(evidence)
    return score, paths_through > 0


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)

    rng, dice = random.Random(options.seed), [0]
    while len(dice) < 70:
        dice += rng.choices((0, 1), MOVES[dice[-1]])
    rolls = [rng.choices(range(6), FACES[die])[0] for die in dice]

    start, moves, faces = (
        tx.tensor(shares, device=options.device).log() for shares in ([1.0, 0.0], MOVES, FACES)
    )
    score, on_path = viterbi(start, moves, faces.T[rolls])
    print("rolls  ", "".join(str(roll + 1) for roll in rolls))
    print("loaded ", "".join(".#"[die] for die in dice))
    print("decoded", "".join(".#"[loaded] for loaded in on_path[:, 1].tolist()))
    print(f"log-probability {score.item():.2f}")


if __name__ == "__main__":
    main()
