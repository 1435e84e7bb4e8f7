"""Tokens a second of examples/generate.py beside transformers, and whether their tokens agree."""

import argparse
import itertools
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tensorx as tx
from tensorx._cli.terminal import show_table

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
from generate import generate
from language_models import Cache, load_model

PROMPT = "The history of computing begins long before the first electronic machine, when"


def tokens_a_second(run: Callable[[int], list[int]], count: int) -> float:
    """Without the time to the first token, which is the prompt's."""
    seconds = []
    for tokens in (1, count + 1):
        time.sleep(0.3)  # until the other library's threads sleep
        started = time.perf_counter()
        run(tokens)
        seconds.append(time.perf_counter() - started)
    return count / (seconds[1] - seconds[0])


def compare(name: str, dtype: str, count: int, rounds: int) -> tuple[list[str], bool]:
    prompt = AutoTokenizer.from_pretrained(name)(PROMPT).input_ids
    model = load_model(name, dtype)
    peer = AutoModelForCausalLM.from_pretrained(name, dtype=getattr(torch, dtype)).eval()
    peer.generation_config.eos_token_id = None

    def ours(tokens: int) -> list[int]:
        return list(generate(model, prompt, tokens, None))

    def theirs(tokens: int) -> list[int]:
        given = torch.tensor([prompt])
        mask = torch.ones_like(given)
        made = peer.generate(given, attention_mask=mask, max_new_tokens=tokens, do_sample=False)
        return made[0, len(prompt) :].tolist()

    with torch.inference_mode():
        tokens = ours(count)
        same = sum(itertools.takewhile(bool, map(int.__eq__, tokens, theirs(count))))
        cache = Cache(model, len(prompt) + count)
        pieces = [prompt, *([token] for token in tokens[:-1])]
        found = tx.stack([model(tx.tensor(piece), cache) for piece in pieces]).astype("float64")
        wanted = peer(torch.tensor([prompt + tokens[:-1]])).logits[0, len(prompt) - 1 :].double()
        exact = tx.asarray(wanted)
        error = float(((found - exact).abs().max(1) / exact.abs().max(1)).max())
        speeds = [[tokens_a_second(run, count) for run in (ours, theirs)] for _ in range(rounds)]
    own, other = map(max, zip(*speeds, strict=True))
    cells = [f"{own:.1f}", f"{other:.1f}", f"{own / other:.2f}x", f"{same}/{count}", f"{error:.1e}"]
    return [dtype, *cells], dtype != "float32" or (same == count and error <= 1e-4)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rows = [compare(options.model, d, options.tokens, options.rounds) for d in options.dtype]
    header = ["tokens/s", "tensorx", "transformers", "speed-up", "same tokens", "logits' error"]
    show_table(header, [cells for cells, _ in rows])
    return 0 if all(agrees for _, agrees in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
