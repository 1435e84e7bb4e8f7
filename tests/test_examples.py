"""The examples, at tiny sizes, against the same models written in NumPy."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import classify
import generate
import language_models
import numpy as np
import pytest
import train
import waves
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


def attended(q, k, v, scale=DEPTH**-0.5):
    """Each is (position, head, feature)."""
    k, v = (np.repeat(x, HEADS // x.shape[1], 1) for x in (k, v))
    shares = np.exp(np.einsum("ihf,jhf->hij", q, k) * scale) * np.tri(len(q))
    return np.einsum("hij,jhf->ihf", shares / shares.sum(2, keepdims=True), v).reshape(len(q), -1)


def gelu(h):
    return h / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3)))


def silu(h):
    return h / (1 + np.exp(-h))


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


def gpt2_logits(w, tokens, activation=gelu, scales=(0.5, 0.5), eps=1e-5):
    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + eps)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    def dense(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["wte.weight"][tokens] + w["wpe.weight"][: len(tokens)]
    for at, scale in zip(("h.0.", "h.1."), scales, strict=True):
        qkv = dense(norm(x, f"{at}ln_1"), f"{at}attn.c_attn").reshape(len(x), -1, DEPTH)
        x = x + dense(attended(*np.split(qkv, 3, 1), scale), f"{at}attn.c_proj")
        h = activation(dense(norm(x, f"{at}ln_2"), f"{at}mlp.c_fc"))
        x = x + dense(h, f"{at}mlp.c_proj")
    return norm(x, "ln_f")[-1] @ w.get("lm_head.weight", w["wte.weight"]).T


def llama_weights():
    layer = {"input_layernorm": WIDTH, "post_attention_layernorm": WIDTH}
    layer |= {f"self_attn.{n}_proj": (WIDTH if n in "qo" else 2 * DEPTH, WIDTH) for n in "qkvo"}
    layer |= {"mlp.gate_proj": (24, WIDTH), "mlp.up_proj": (24, WIDTH)}
    layer |= {"mlp.down_proj": (WIDTH, 24)}
    shapes = {f"layers.{i}.{name}": shape for i in (0, 1) for name, shape in layer.items()}
    shapes |= {"embed_tokens": (WORDS, WIDTH), "norm": WIDTH}
    return drawn({f"model.{name}.weight": shape for name, shape in shapes.items()})


def llama_logits(weights, tokens, activation=silu, speeds=(1, 0.1), eps=1e-5):
    w = {name.removeprefix("model.").removesuffix(".weight"): x for name, x in weights.items()}
    turns = np.exp(1j * np.arange(len(tokens))[:, None, None] * np.array(speeds))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(1, keepdims=True) + eps) * w[name]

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
        x = x + (activation(gate) * up) @ w[f"{at}mlp.down_proj"].T
    return norm(x, "norm")[-1] @ w.get("lm_head", w["embed_tokens"]).T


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


MODELS = {
    "gpt2": (GPT2, gpt2_weights(), gpt2_logits),
    "llama": (LLAMA, llama_weights(), llama_logits),
}
HEAD = {"lm_head.weight": np.random.default_rng(1).normal(0, 0.4, (WORDS, WIDTH))}
LLAMA3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
TOKENS = [3, 1, 4, 1, 5]


def exact_gelu(h):
    return h / 2 * (1 + np.vectorize(math.erf)(h / 2**0.5))


def last_logits(folder):
    model = language_models.load_model(folder)
    return read(model(tx.tensor(TOKENS), language_models.Cache(model, len(TOKENS))))


@pytest.mark.parametrize(
    ("kind", "fields", "meaning"),
    [
        ("gpt2", {"activation_function": "relu"}, {"activation": lambda h: h.clip(0)}),
        ("gpt2", {"activation_function": "gelu"}, {"activation": exact_gelu}),
        ("gpt2", {"activation_function": "swish"}, {"activation": silu}),
        ("gpt2", {"scale_attn_weights": False}, {"scales": (1, 1)}),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, {"scales": (0.5, 0.25)}),
        ("gpt2", {"layer_norm_epsilon": 0.1}, {"eps": 0.1}),
        ("gpt2", {"n_head": 2, "num_attention_heads": HEADS}, {}),
        ("llama", {"hidden_act": "gelu_pytorch_tanh"}, {"activation": gelu}),
        ("llama", {"hidden_act": "tanh"}, {"activation": np.tanh}),
        ("llama", {"rms_norm_eps": 0.1}, {"eps": 0.1}),
        ("llama", {"hidden_size": 64, "head_dim": DEPTH, "sliding_window": 5}, {}),
        ("llama", {"rope_parameters": {"rope_theta": 4}}, {"speeds": (1, 0.5)}),
        ("llama", {"rope_scaling": {"type": "linear", "factor": 2}}, {"speeds": (0.5, 0.05)}),
        (
            "llama",
            {"rope_scaling": LLAMA3 | {"original_max_position_embeddings": 40}},
            {"speeds": (1, 0.1 / 8)},
        ),
        (  # the slower pair made 2.5 turns, which is halfway between the two factors
            "llama",
            {"rope_parameters": LLAMA3 | {"original_max_position_embeddings": 50 * math.pi}},
            {"speeds": (1, (0.1 + 0.1 / 8) / 2)},
        ),
    ],
)
def test_a_field_is_honoured(tmp_path, kind, fields, meaning):
    config, weights, logits = MODELS[kind]
    found = last_logits(saved(tmp_path, config | fields, weights))
    np.testing.assert_allclose(found, logits(weights, TOKENS, **meaning), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "field", "value", "words"),
    [
        ("gpt2", "activation_function", "mish", None),
        ("gpt2", "pruned_heads", {"0": [1]}, None),
        ("gpt2", "auto_map", {"AutoModelForCausalLM": "custom.Model"}, None),
        ("gpt2", "n_layer", None, None),
        ("llama", "hidden_act", "relu2", None),
        ("llama", "attention_bias", True, None),
        ("llama", "mlp_bias", True, None),
        ("llama", "partial_rotary_factor", 0.5, None),
        ("llama", "rope_interleaved", True, None),
        ("llama", "rope_scaling", {"type": "dynamic", "factor": 2}, "rope_type is 'dynamic'"),
        ("llama", "rope_parameters", {"rope_type": "yarn", "factor": 2}, "rope_type is 'yarn'"),
        ("llama", "quantization_config", {"quant_method": "fp8"}, None),
        ("llama", "is_causal", False, None),
        ("llama", "sliding_window", 4, "context of 4"),
        ("llama", "num_hidden_layers", 3, "lacks the setting or weight"),
    ],
)
def test_a_field_is_refused(tmp_path, kind, field, value, words):
    config, weights, _ = MODELS[kind]
    config = {name: x for name, x in (config | {field: value}).items() if x is not None}
    with pytest.raises(ValueError, match=words or field):
        last_logits(saved(tmp_path, config, weights))


@pytest.mark.parametrize(
    ("kind", "name"), [("gpt2", "wte.weight"), ("llama", "model.embed_tokens.weight")]
)
def test_tied_and_untied_heads(tmp_path, kind, name):
    config, weights, logits = MODELS[kind]

    def run(tied, stored):
        return last_logits(saved(tmp_path, config | {"tie_word_embeddings": tied}, stored))

    untied = weights | HEAD
    np.testing.assert_allclose(run(False, untied), logits(untied, TOKENS), atol=1e-5)
    both = weights | {"lm_head.weight": weights[name]}
    for stored in (weights, both, {key: x for key, x in both.items() if key != name}):
        np.testing.assert_allclose(run(True, stored), logits(weights, TOKENS), atol=1e-5)
    with pytest.raises(ValueError, match=r"lacks .*lm_head"):
        run(False, weights)
    with pytest.raises(ValueError, match="tie_word_embeddings"):
        run(True, untied)


def test_shards_from_a_folder_and_from_the_hub(tmp_path, monkeypatch):
    errors = pytest.importorskip("huggingface_hub.errors")
    config, weights, logits = MODELS["llama"]
    served, snapshot = tmp_path / "served", tmp_path / "snapshot"
    served.mkdir(), snapshot.mkdir()
    places = {name: f"model-{i % 2}.safetensors" for i, name in enumerate(weights)}
    for shard in set(places.values()):
        tx.save(served / shard, {n: tx.tensor(weights[n]) for n in places if places[n] == shard})
    (served / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    (served / "config.json").write_text(json.dumps(config))
    wanted = logits(weights, TOKENS)
    np.testing.assert_allclose(last_logits(str(served)), wanted, atol=1e-5)

    class Absent(errors.RemoteEntryNotFoundError):
        __init__ = Exception.__init__

    def download(_model, name):
        """As in the hub's cache, a file is a link to a blob with another name."""
        if not (snapshot / name).exists():
            if not (served / name).exists():
                raise Absent(name)
            (snapshot / name).symlink_to((served / name).rename(tmp_path / name.encode().hex()))
        return str(snapshot / name)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    np.testing.assert_allclose(last_logits("some/model"), wanted, atol=1e-5)


@pytest.fixture
def generated(tmp_path, capsys):
    """Runs generate.py on a model whose token 3 is the word w3, and returns the tokens printed."""
    tokenizers = pytest.importorskip("tokenizers")
    words = tokenizers.models.WordLevel({f"w{i}": i for i in range(WORDS)}, unk_token="w0")
    tokenizer = tokenizers.Tokenizer(words)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    # Left over from training, as in many published files; neither may touch the prompt.
    tokenizer.padding = tokenizers.Padding(length=4)
    tokenizer.truncation = tokenizers.Truncation(2)
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    def run(kind, *options, prompt="w3 w1 w4", **settings):
        config, weights, _ = MODELS[kind]
        folder = saved(tmp_path, config, weights | HEAD)
        if settings:
            (tmp_path / "generation_config.json").write_text(json.dumps(settings))
        generate.main(["--model", folder, "--prompt", prompt, "--tokens", "8", *options])
        return [int(word[1:]) for word in capsys.readouterr().out.split()]

    return run


def likeliest(kind, prompt=(3, 1, 4), penalty=1):
    _, weights, logits = MODELS[kind]
    tokens = list(prompt)
    for _ in range(8):
        scores = logits(weights | HEAD, tokens)
        scores[tokens] /= penalty ** np.sign(scores[tokens])
        tokens.append(int(scores.argmax()))
    return tokens


@pytest.mark.parametrize("kind", MODELS)
def test_generate_prints_the_likeliest_words(generated, kind):
    wanted = likeliest(kind)
    assert generated(kind, "--greedy") == wanted
    assert generated(kind, "--greedy", repetition_penalty=3) == likeliest(kind, penalty=3) != wanted
    last = next(i for i in range(4, len(wanted)) if wanted[i] not in wanted[3:i])
    assert generated(kind, "--greedy", eos_token_id=[99, wanted[last]]) == wanted[:last]


def test_generate_draws_as_the_model_asks(generated):
    drawn = generated("llama", "--seed", "1")
    assert generated("llama", "--seed", "1") == drawn != likeliest("llama")
    for settings in ({"top_k": 1}, {"top_p": 1e-3}, {"temperature": 1e-4}, {"temperature": 0}):
        assert generated("llama", "--seed", "1", **settings) == likeliest("llama")
    assert generated("llama", "--seed", "1", "--top-p", "0.9", top_p=1e-3, num_beams=1) == drawn
    for field, value in {"num_beams": 4, "suppress_tokens": [1], "forced_eos_token_id": 0}.items():
        with pytest.raises(ValueError, match=field):
            generated("llama", **{field: value})


def test_generate_from_an_empty_prompt(generated):
    assert generated("gpt2", "--greedy", prompt="") == likeliest("gpt2", [0])[1:]
    with pytest.raises(ValueError, match="bos_token_id"):
        generated("llama", prompt="")


@pytest.fixture
def photo(tmp_path):
    """Red counts the 120 columns and green the 60 rows, in steps of 2 and 4."""
    rows, columns = np.mgrid[:60, :120]
    pixels = np.stack([2 * columns, 4 * rows, 255 * (columns % 2)], -1).astype("uint8")
    pytest.importorskip("PIL.Image").fromarray(pixels).save(tmp_path / "photo.png")
    return str(tmp_path / "photo.png")


def tiny_resnet(folder, preprocessing=(), **fields):
    """Its logits are 0, 2 and 1, whatever the image."""
    weights = {f"bn1.{n}": np.ones(2) for n in ("weight", "bias", "running_mean", "running_var")}
    weights |= {"conv1.weight": np.ones((2, 3, 7, 7)), "fc.weight": np.zeros((3, 2))}
    config = {"architecture": "resnet18", "pretrained_cfg": dict(preprocessing)} | fields
    return saved(folder, config, weights | {"fc.bias": np.array([0.0, 2, 1])})


@pytest.mark.parametrize(
    ("fields", "size", "columns", "rows"),
    [
        ({"crop_pct": 1}, (10, 10), 60, 60),
        ({"crop_pct": 0.5}, (10, 10), 30, 30),
        ({"crop_pct": 0.5}, (6, 20), 60, 18),
        ({"crop_pct": 0.5, "crop_mode": "squash"}, (10, 10), 60, 30),
    ],
)
def test_the_middle_of_an_image(tmp_path, photo, fields, size, columns, rows):
    fields = fields | {"input_size": [3, *size], "mean": [0.5, 0.25, 0], "std": [2, 4, 1]}
    settings = classify.read_settings(tiny_resnet(tmp_path, fields))
    red, green, _ = read(classify.read_image(photo, settings, "cpu"))
    assert red.shape == size
    down, across = ((np.arange(n) + 0.5) / n - 0.5 for n in size)
    np.testing.assert_allclose((red[0] * 2 + 0.5) * 255, 119 + 2 * columns * across, atol=2)
    np.testing.assert_allclose((green[:, 0] * 4 + 0.25) * 255, 118 + 4 * rows * down, atol=2)


@pytest.mark.parametrize(("interpolation", "blues"), [("nearest", [1]), ("box", [0.5])])
def test_interpolation(tmp_path, photo, interpolation, blues):
    fields = {"input_size": [3, 30, 30], "crop_pct": 1, "mean": [0] * 3, "std": [1] * 3}
    folder = tiny_resnet(tmp_path, fields | {"interpolation": interpolation})
    blue = read(classify.read_image(photo, classify.read_settings(folder), "cpu"))[2]
    assert np.unique(blue.round(2)).tolist() == blues


def test_classify_prints_the_models_own_labels(tmp_path, photo, capsys):
    classify.main([photo, "--model", tiny_resnet(tmp_path, label_names=["ant", "bee", "cow"])])
    assert capsys.readouterr().out.split() == ["66.5%", "'bee'", "24.5%", "'cow'", "9.0%", "'ant'"]
    folder = tiny_resnet(tmp_path, model_args={"num_classes": 3}, id2label={"0": "ant"})
    classify.main([photo, "--model", folder])
    assert capsys.readouterr().out.split()[1::2] == ["1", "2", "0"]
    with pytest.raises(ValueError, match="names 1 classes, and the model has 3"):
        classify.main([photo, "--model", folder, "--labels", folder])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"global_pool": "max"}, "global_pool"),
        ({"model_args": {"act_layer": "gelu"}}, "act_layer"),
        ({"model_args": {"output_stride": 8}}, "output_stride"),
        ({"preprocessing": {"crop_mode": "border"}}, "crop_mode"),
        ({"preprocessing": {"interpolation": "random"}}, "interpolation"),
        ({"preprocessing": {"input_size": [1, 28, 28]}}, "input_size"),
    ],
)
def test_classify_refuses_a_field(tmp_path, photo, fields, words):
    with pytest.raises(ValueError, match=words):
        classify.main([photo, "--model", tiny_resnet(tmp_path, **fields)])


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


def test_training_never_replaces_another_runs_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "text").write_text("the quick brown fox")
    sizes = ["~/text", "--layers=1", "--width=32", "--context=4", "--steps=1"]
    train.main([*sizes, "--out=~/first"])
    with pytest.raises(ValueError, match="--resume"):
        train.main([*sizes, "--out=~/first"])
    train.main([*sizes, "--out=~/first", "--resume", "--steps=2", "--lr=0.5"])
    assert tx.load(tmp_path / "first/checkpoint.safetensors")["setting/lr"].item() == 0.5

    def step_beside_another_run(*_):
        (tmp_path / "second/checkpoint.safetensors").write_text("theirs")
        return tx.tensor(1.0)

    monkeypatch.setattr(train, "take_step", step_beside_another_run)
    with pytest.raises(ValueError, match="another run"):
        train.main([*sizes, "--out=~/second"])
    assert (tmp_path / "second/checkpoint.safetensors").read_text() == "theirs"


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


def test_the_drum_agrees_with_numpy_and_gives_up_its_speed(capsys, eager_to_fuse):
    waves.main(["--size=32", "--steps=9"])
    printed = capsys.readouterr().out
    differences = re.findall(r"greatest difference (\S+)", printed)
    assert len(differences) == 2 and max(map(float, differences)) < 1e-13
    found = re.search(r"found the speed (\S+),", printed)
    assert float(found[1]) == pytest.approx(waves.SPEED, abs=2e-3)
