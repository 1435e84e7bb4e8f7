"""Streams text from a GPT-2 or Llama-style model."""

import argparse
import math
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from language_models import Cache, Model, load_model
from pretrained import find_file, read_config, require

import tensorx as tx

# Other ways to choose tokens, under the value that turns each off.
UNSUPPORTED = {
    None: "bad_words_ids suppress_tokens begin_suppress_tokens sequence_bias stop_strings "
    "forced_bos_token_id forced_eos_token_id force_words_ids exponential_decay_length_penalty "
    "watermarking_config dola_layers top_h",
    0: "min_length min_new_tokens no_repeat_ngram_size encoder_no_repeat_ngram_size min_p "
    "epsilon_cutoff eta_cutoff penalty_alpha token_healing",
    1: "num_beams typical_p guidance_scale encoder_repetition_penalty",
}


def read_settings(model: str) -> dict[str, Any]:
    """Return how the model asks to be decoded. Older ones say that in config.json."""
    settings = read_config(model)
    with suppress(FileNotFoundError):
        settings |= read_config(model, "generation_config.json")
    for neutral, fields in UNSUPPORTED.items():
        require(settings, **{field: [neutral, []] for field in fields.split()})
    return {field: value for field, value in settings.items() if value is not None}


def generate(
    model: Model,
    prompt: list[int],
    count: int,
    top_p: float | None,
    temperature: float = 1,
    top_k: int = 0,
    repetition_penalty: float = 1,
) -> Iterator[int]:
    """Yield `count` tokens: each the likeliest, or drawn from the share `top_p`."""
    cache, seen = Cache(model, len(prompt) + count), list(prompt)
    tokens = tx.tensor(prompt, device=model.embedding.device)
    for _ in range(count):
        logits = model(tokens, cache)
        if repetition_penalty != 1:
            old = logits[seen]
            logits[seen] = tx.where(old < 0, old * repetition_penalty, old / repetition_penalty)
        if top_p is None or temperature == 0:
            tokens = logits.argmax(keepdims=True)
        else:
            if 0 < top_k < len(logits):
                logits = tx.where(logits < logits.topk(top_k)[0][-1], -math.inf, logits)
            tokens = (logits.astype(tx.float32) / temperature).softmax().topp(top_p)
        seen.append(int(tokens))
        yield seen[-1]


def show(text: str) -> None:
    """Without the characters that would command the terminal."""
    print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text), end="", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    parser.add_argument("--prompt", default="The best thing about tensors is")
    parser.add_argument("--tokens", type=int, default=64, help="the most to add")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--greedy", action="store_true", help="always take the likeliest token")
    choice.add_argument("--top-p", type=float, help="the share to draw from: the model's, or 0.9")
    parser.add_argument("--seed", type=int)
    parser.add_argument(
        "--dtype", default="float32", choices=["float16", "bfloat16", "float32", "float64"]
    )
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    if options.tokens < 0 or not 0 <= (options.top_p or 0) <= 1:
        parser.error("--tokens must be 0 or more, and --top-p from 0 to 1")
    if options.seed is not None:
        tx.manual_seed(options.seed)

    from tokenizers import DecodeStream, Tokenizer

    settings = read_settings(options.model)
    model = load_model(options.model, options.dtype, options.device)
    tokenizer = Tokenizer.from_file(find_file(options.model, "tokenizer.json")).compile()
    prompt = tokenizer.encode(options.prompt, padding=None, truncation=None).ids
    if not prompt and "bos_token_id" not in settings:
        raise ValueError("the prompt is empty, and the model has no bos_token_id to start from")
    prompt = prompt or [settings["bos_token_id"]]
    top_p = settings.get("top_p", 0.9) if options.top_p is None else options.top_p
    rules = {
        n: settings[n] for n in ("temperature", "top_k", "repetition_penalty") if n in settings
    }
    ends = settings.get("eos_token_id")
    stream = DecodeStream(tokenizer, prompt, skip_special_tokens=True)
    show(options.prompt)
    for token in generate(
        model, prompt, options.tokens, None if options.greedy else top_p, **rules
    ):
        if token in (ends if isinstance(ends, list) else [ends]):
            break
        show(stream.step(token) or "")
    print()


if __name__ == "__main__":
    try:
        main()
    except ImportError as error:
        sys.exit(f'generate.py: {error}; run pip install ".[examples]"')
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"\ngenerate.py: {error}")
