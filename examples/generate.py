"""Streams text from a GPT-2 or Llama-style model."""

import argparse
import re
import sys
from collections.abc import Iterator

from language_models import Cache, Model, load_model
from pretrained import find_file, read_config

import tensorx as tx


def generate(model: Model, prompt: list[int], count: int, top_p: float | None) -> Iterator[int]:
    """Yield `count` tokens: each the likeliest, or drawn from the share `top_p`."""
    cache = Cache(model, len(prompt) + count)
    tokens = tx.tensor(prompt, device=model.embedding.device)
    for _ in range(count):
        logits = model(tokens, cache)
        if top_p is None:
            tokens = logits.argmax(keepdims=True)
        else:
            tokens = logits.softmax(dtype=tx.float32).topp(top_p)
        yield int(tokens)


def show(text: str) -> None:
    """Without the characters that would command the terminal."""
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text), end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    parser.add_argument("--prompt", default="The best thing about tensors is")
    parser.add_argument("--tokens", type=int, default=64, help="the most to add")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--greedy", action="store_true", help="always take the likeliest token")
    choice.add_argument("--top-p", type=float, default=0.9, help="draw from this share of them")
    parser.add_argument("--seed", type=int)
    parser.add_argument(
        "--dtype", default="float32", choices=["float16", "bfloat16", "float32", "float64"]
    )
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if options.tokens < 0 or not 0 <= options.top_p <= 1:
        parser.error("--tokens must be 0 or more, and --top-p from 0 to 1")
    if options.seed is not None:
        tx.manual_seed(options.seed)

    from tokenizers import Tokenizer, decoders

    model, config = (
        load_model(options.model, options.dtype, options.device),
        read_config(options.model),
    )
    tokenizer = Tokenizer.from_str(find_file(options.model, "tokenizer.json").read_text("utf-8"))
    prompt = tokenizer.encode(options.prompt).ids or [config["bos_token_id"]]
    ends = config.get("eos_token_id")
    stream = decoders.DecodeStream(prompt, skip_special_tokens=True)
    show(options.prompt)
    for token in generate(model, prompt, options.tokens, None if options.greedy else options.top_p):
        if token in (ends if isinstance(ends, list) else [ends]):
            break
        show(stream.step(tokenizer, token) or "")
    print()


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"\ngenerate.py: {error}")
