"""The examples, on tiny models saved here, against the same models written in NumPy."""

import json
import subprocess
import sys
from pathlib import Path

import classify
import generate
import language_models
import numpy as np
import pytest
import train
from numpy.lib.stride_tricks import sliding_window_view
from support import read

import tensorx as tx

EXAMPLES = Path(__file__).parent.parent / "examples"
WORDS, WIDTH, HEADS, DEPTH = 23, 16, 4, 4
GPT2 = {"model_type": "gpt2", "n_layer": 2, "n_head": HEADS, "n_embd": WIDTH, "n_positions": 12}
GPT2 |= {"layer_norm_epsilon": 1e-5, "bos_token_id": 0}
LLAMA = {"model_type": "llama", "num_hidden_layers": 2, "num_attention_heads": HEADS}
LLAMA |= {"num_key_value_heads": 2, "hidden_size": WIDTH, "max_position_embeddings": 12}
LLAMA |= {"rms_norm_eps": 1e-5, "rope_theta": 100.0}


def drawn(shapes):
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, 0.4, shape) for name, shape in shapes.items()}


def saved(folder, config, weights):
    (folder / "config.json").write_text(json.dumps(config))
    tx.save(folder / "model.safetensors", {name: tx.tensor(x) for name, x in weights.items()})
    return str(folder)


def attended(q, k, v):
    """Each is (position, head, feature)."""
    k, v = (np.repeat(x, HEADS // x.shape[1], 1) for x in (k, v))
    shares = np.exp(np.einsum("ihf,jhf->hij", q, k) / DEPTH**0.5) * np.tri(len(q))
    return np.einsum("hij,jhf->ihf", shares / shares.sum(2, keepdims=True), v).reshape(len(q), -1)


def gpt2_weights():
    shapes = {"wte.weight": (WORDS, WIDTH), "wpe.weight": (12, WIDTH)}
    layers = {"ln_f": (WIDTH,)}
    for at in ("h.0.", "h.1."):
        layers |= {f"{at}ln_1": (WIDTH,), f"{at}ln_2": (WIDTH,), f"{at}mlp.c_fc": (WIDTH, 24)}
        layers |= {f"{at}attn.c_attn": (WIDTH, 3 * WIDTH), f"{at}attn.c_proj": (WIDTH, WIDTH)}
        layers |= {f"{at}mlp.c_proj": (24, WIDTH)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1]}
    return drawn(shapes)


def gpt2_logits(w, tokens):
    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    def dense(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["wte.weight"][tokens] + w["wpe.weight"][: len(tokens)]
    for at in ("h.0.", "h.1."):
        qkv = dense(norm(x, f"{at}ln_1"), f"{at}attn.c_attn").reshape(len(x), -1, DEPTH)
        x = x + dense(attended(*np.split(qkv, 3, 1)), f"{at}attn.c_proj")
        h = dense(norm(x, f"{at}ln_2"), f"{at}mlp.c_fc")
        h = h / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3)))
        x = x + dense(h, f"{at}mlp.c_proj")
    return norm(x, "ln_f")[-1] @ w["wte.weight"].T


def llama_weights():
    layer = {"input_layernorm": WIDTH, "post_attention_layernorm": WIDTH}
    layer |= {f"self_attn.{n}_proj": (WIDTH if n in "qo" else 2 * DEPTH, WIDTH) for n in "qkvo"}
    layer |= {"mlp.gate_proj": (24, WIDTH), "mlp.up_proj": (24, WIDTH)}
    layer |= {"mlp.down_proj": (WIDTH, 24)}
    shapes = {f"layers.{i}.{name}": shape for i in (0, 1) for name, shape in layer.items()}
    shapes |= {"embed_tokens": (WORDS, WIDTH), "norm": WIDTH}
    return drawn({f"model.{name}.weight": shape for name, shape in shapes.items()})


def llama_logits(weights, tokens):
    w = {name.removeprefix("model.").removesuffix(".weight"): x for name, x in weights.items()}
    turns = np.exp(1j * np.arange(len(tokens))[:, None, None] * np.array([1, 0.1]))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * w[name]

    def turned(x):
        z = (x[..., :2] + 1j * x[..., 2:]) * turns
        return np.concatenate([z.real, z.imag], -1)

    x = w["embed_tokens"][tokens]
    for at in ("layers.0.", "layers.1."):
        h = norm(x, f"{at}input_layernorm")
        q, k, v = ((h @ w[f"{at}self_attn.{n}_proj"].T).reshape(len(x), -1, DEPTH) for n in "qkv")
        x = x + attended(turned(q), turned(k), v) @ w[f"{at}self_attn.o_proj"].T
        h = norm(x, f"{at}post_attention_layernorm")
        gate, up = (h @ w[f"{at}mlp.{n}_proj"].T for n in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ w[f"{at}mlp.down_proj"].T
    return norm(x, "norm")[-1] @ w["embed_tokens"].T


@pytest.mark.parametrize(
    ("config", "weights", "logits"),
    [(GPT2, gpt2_weights(), gpt2_logits), (LLAMA, llama_weights(), llama_logits)],
    ids=["gpt2", "llama"],
)
def test_decoding_with_a_cache_equals_starting_afresh(tmp_path, config, weights, logits):
    model = language_models.load_model(saved(tmp_path, config, weights))
    cache, tokens = language_models.Cache(model, 12), []
    for piece in ([3, 1, 4], [1], [5, 9], [2]):
        tokens += piece
        found = read(model(tx.tensor(piece), cache))
        np.testing.assert_allclose(found, logits(weights, tokens), atol=1e-5)
    greedy = list(tokens)
    for _ in range(5):
        greedy.append(logits(weights, greedy).argmax())
    for top_p in (None, 0.0):
        assert list(generate.generate(model, tokens, 5, top_p)) == greedy[7:]
    with pytest.raises(ValueError, match="context of 12"):
        next(generate.generate(model, tokens, 6, None))


def test_resnet():
    filters = {"conv1": (4, 3, 7, 7), "layer1.0.conv1": (4, 4, 3, 3)}
    filters |= {"layer1.0.conv2": (4, 4, 3, 3), "layer2.0.conv1": (6, 4, 3, 3)}
    filters |= {"layer2.0.conv2": (6, 6, 3, 3), "layer2.0.downsample.0": (6, 4, 1, 1)}
    norms = {name: name.replace("conv", "bn").replace("sample.0", "sample.1") for name in filters}
    shapes = {"fc.weight": (5, 6), "fc.bias": 5}
    for name, shape in filters.items():
        shapes[f"{name}.weight"] = shape
        shapes |= {f"{norms[name]}.{n}": shape[0] for n in ("weight", "bias", "running_mean")}
    w = drawn(shapes) | {f"{norms[n]}.running_var": np.full(s[0], 2.0) for n, s in filters.items()}

    def windows(x, size, stride):
        padded = np.pad(x, [(0, 0), (size // 2,) * 2, (size // 2,) * 2])
        return sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]

    def convolved(x, name, stride):
        y = np.einsum("cyxij,ocij->yxo", windows(x, filters[name][2], stride), w[f"{name}.weight"])
        scale, shift, mean = (w[f"{norms[name]}.{n}"] for n in ("weight", "bias", "running_mean"))
        return ((y - mean) / (2 + 1e-5) ** 0.5 * scale + shift).transpose(2, 0, 1)

    image = drawn({"image": (3, 21, 18)})["image"]
    x = windows(convolved(image, "conv1", 2).clip(0), 3, 2).max((3, 4))
    for at, stride in (("layer1.0.", 1), ("layer2.0.", 2)):
        y = convolved(convolved(x, f"{at}conv1", stride).clip(0), f"{at}conv2", 1)
        x = (y + (x if stride == 1 else convolved(x, f"{at}downsample.0", 2))).clip(0)
    found = classify.resnet({name: tx.tensor(x) for name, x in w.items()}, tx.tensor(image[None]))
    np.testing.assert_allclose(read(found)[0], w["fc.weight"] @ x.mean((1, 2)) + w["fc.bias"])


def test_training_learns_and_resumes_bit_for_bit(tmp_path):
    (tmp_path / "text").write_text("the quick brown fox jumps over the lazy dog. " * 20)

    def run(out, steps, *more):
        sizes = f"--layers 1 --width 32 --context 16 --batch 8 --lr 0.01 --steps {steps}".split()
        train.main([str(tmp_path / "text"), "--out", str(tmp_path / out), *sizes, *more])
        return (tmp_path / out / "checkpoint.safetensors").read_bytes()

    assert run("halted", 25) != run("whole", 60) == run("halted", 60, "--resume")
    losses = tx.load(tmp_path / "whole" / "checkpoint.safetensors")["losses"]
    assert len(losses) == 60 and losses[-1] < losses[0] / 4
    assert (tmp_path / "whole" / "loss.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="--resume"):
        run("whole", 70)
    with pytest.raises(ValueError, match="--width"):
        run("whole", 70, "--resume", "--width", "64")


@pytest.mark.parametrize(
    ("command", "words"),
    [("train.py missing.txt", "missing.txt"), ("classify.py a.png --model .", "config.json")],
)
def test_a_missing_file_is_one_line(tmp_path, command, words):
    script, *arguments = command.split()
    done = subprocess.run(
        [sys.executable, EXAMPLES / script, *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and words in done.stderr and done.stderr.count("\n") == 1
