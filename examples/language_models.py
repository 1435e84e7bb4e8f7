"""GPT-2 and Llama, with a cache of keys and values. Activations are (position, feature)."""

import math
from collections.abc import Callable
from typing import Any

from pretrained import Weights, read_config, read_weights, require

import tensorx as tx
from tensorx import Tensor, nn

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": nn.gelu,
    **dict.fromkeys(["gelu_new", "gelu_fast", "gelu_pytorch_tanh"], lambda x: nn.gelu(x, "tanh")),
    "relu": nn.relu,
    "silu": nn.silu,
    "swish": nn.silu,
    "tanh": tx.tanh,
}


class Cache:
    """The keys and values of the `length` positions so far."""

    def __init__(self, model: "Model", room: int) -> None:
        if room > model.context:
            raise ValueError(f"{room} tokens do not fit the model's context of {model.context}")
        shape = (2, model.key_heads, room, model.depth)
        self.layers = [model.embedding.new_zeros(shape) for _ in model.layers]
        self.length = 0

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float) -> Tensor:
        """Each is (head, position, feature), for the new positions."""
        keys, values = self.layers[layer][:, :, : self.length + q.shape[1]]
        keys[:, self.length :], values[:, self.length :] = k, v
        heads = nn.scaled_dot_product_attention(q, keys, values, is_causal=True, scale=scale)
        return heads.transpose(0, 1).flatten(1)


def take_layers(weights: Weights, prefix: str, count: int) -> list[Weights]:
    def layer(start: str) -> Weights:
        names = [name for name in weights if name.startswith(start)]
        return {name.removeprefix(start): weights.pop(name) for name in names}

    return [layer(f"{prefix}{i}.") for i in range(count)]


def embedding_and_head(config: Any, weights: Weights, name: str) -> tuple[Tensor, Tensor]:
    """Where the two are tied, a checkpoint may hold either or both."""
    stored = [weights[each] for each in (name, "lm_head.weight") if each in weights]
    tied = config.get("tie_word_embeddings", len(stored) < 2)
    if not stored or (not tied and len(stored) < 2):
        raise KeyError("lm_head.weight" if name in weights else name)
    if tied and len(stored) == 2 and not (stored[0] == stored[1]).all():
        raise ValueError(f"tie_word_embeddings is true, but lm_head.weight differs from {name}")
    return stored[0], stored[0 if tied else 1]


class GPT2:
    def __init__(self, config: Any, weights: Weights) -> None:
        require(config, activation_function=[*ACTIVATIONS])
        self.weights = {name.removeprefix("transformer."): x for name, x in weights.items()}
        count = config.get("num_hidden_layers") or config["n_layer"]
        self.layers = take_layers(self.weights, "h.", count)
        self.embedding, self.head = embedding_and_head(config, self.weights, "wte.weight")
        self.activation = ACTIVATIONS[config.get("activation_function", "gelu_new")]
        self.eps = config.get("layer_norm_epsilon", 1e-5)
        self.key_heads = config.get("num_attention_heads") or config["n_head"]
        self.context, width = self.weights["wpe.weight"].shape
        self.depth = width // self.key_heads
        scale = self.depth**-0.5 if config.get("scale_attn_weights", True) else 1.0
        by_layer = config.get("scale_attn_by_inverse_layer_idx")
        self.scales = [scale / (i + 1) if by_layer else scale for i in range(count)]

    def __call__(self, tokens: Tensor, cache: Cache) -> Tensor:
        """Return the logits of the token that follows these."""

        def norm(x: Tensor, w: Weights, name: str) -> Tensor:
            return nn.layer_norm(x, w[f"{name}.weight"], w[f"{name}.bias"], self.eps)

        def dense(x: Tensor, w: Weights, name: str) -> Tensor:
            return nn.linear(x, w[f"{name}.weight"].T, w[f"{name}.bias"])

        now = slice(cache.length, cache.length + len(tokens))
        x = nn.embedding(tokens, self.embedding) + self.weights["wpe.weight"][now]
        for i, w in enumerate(self.layers):
            qkv = dense(norm(x, w, "ln_1"), w, "attn.c_attn").reshape(len(x), 3, -1, self.depth)
            x += dense(cache.attend(i, *qkv.permute(1, 2, 0, 3), self.scales[i]), w, "attn.c_proj")
            hidden = self.activation(dense(norm(x, w, "ln_2"), w, "mlp.c_fc"))
            x += dense(hidden, w, "mlp.c_proj")
        cache.length = now.stop
        return self.head @ norm(x[-1], self.weights, "ln_f")


def rotary_speeds(config: Any, depth: int, device: Any) -> Tensor:
    """Return the angle by which each pair of features turns from one position to the next."""
    rope = config | (config.get("rope_scaling") or config.get("rope_parameters") or {})
    rope.setdefault("rope_type", rope.get("type"))
    require(rope, rope_type=["default", "linear", "llama3"])
    require(rope, partial_rotary_factor=[1], rope_interleaved=[False])
    speeds = 1 / rope.get("rope_theta", 1e4) ** (tx.arange(0, depth, 2, device=device) / depth)
    if rope["rope_type"] == "llama3":  # slows only the pairs that made few turns in training
        field, low = "original_max_position_embeddings", rope["low_freq_factor"]
        trained = config.get(field) or rope.get(field) or config["max_position_embeddings"]
        kept = ((speeds * trained / math.tau - low) / (rope["high_freq_factor"] - low)).clip(0, 1)
        return speeds * (kept + (1 - kept) / rope["factor"])
    return speeds / rope["factor"] if rope["rope_type"] == "linear" else speeds


class Llama:
    def __init__(self, config: Any, weights: Weights) -> None:
        require(config, hidden_act=[*ACTIVATIONS], attention_bias=[False], mlp_bias=[False])
        self.layers = take_layers(weights, "model.layers.", config["num_hidden_layers"])
        for w in self.layers:  # one larger product is faster than several
            w["qkv"] = tx.concat([w.pop(f"self_attn.{n}_proj.weight") for n in "qkv"])
            w["gate_up"] = tx.concat([w.pop(f"mlp.{n}_proj.weight") for n in ("gate", "up")])
        self.embedding, self.head = embedding_and_head(config, weights, "model.embed_tokens.weight")
        self.activation = ACTIVATIONS[config.get("hidden_act", "silu")]
        self.last_norm, self.eps = weights["model.norm.weight"], config.get("rms_norm_eps", 1e-6)
        self.heads, self.context = config["num_attention_heads"], config["max_position_embeddings"]
        self.key_heads = config.get("num_key_value_heads") or self.heads
        self.depth = config.get("head_dim") or config["hidden_size"] // self.heads
        self.speeds = rotary_speeds(config, self.depth, self.head.device)

    def __call__(self, tokens: Tensor, cache: Cache) -> Tensor:
        """Return the logits of the token that follows these."""
        count, turned = len(tokens), self.heads + self.key_heads
        positions = tx.arange(cache.length, cache.length + count, device=tokens.device)
        angles = positions[:, None, None] * self.speeds
        cos, sin = angles.cos(), tx.concat([-angles.sin(), angles.sin()], axis=1)
        x = nn.embedding(tokens, self.embedding)
        for i, w in enumerate(self.layers):
            qkv = nn.rms_norm(x, w["input_layernorm.weight"], self.eps) @ w["qkv"].T
            heads = qkv.reshape(count, -1, self.depth).transpose(0, 1)
            halves = heads[:turned].view(turned, count, 2, -1)
            tx.fma(halves, cos, halves[:, :, ::-1] * sin, out=halves)
            q, k, v = heads[: self.heads], heads[self.heads : turned], heads[turned:]
            x += cache.attend(i, q, k, v, self.depth**-0.5) @ w["self_attn.o_proj.weight"].T
            both = nn.rms_norm(x, w["post_attention_layernorm.weight"], self.eps) @ w["gate_up"].T
            gate, up = both.reshape(count, 2, -1).transpose(0, 1)
            x += (self.activation(gate) * up) @ w["mlp.down_proj.weight"].T
        cache.length += count
        return self.head @ nn.rms_norm(x[-1], self.last_norm, self.eps)


Model = GPT2 | Llama


def load_model(name: str, dtype: str = "float32", device: str = "cpu") -> Model:
    config = read_config(name)
    kinds: dict[str, type[Model]] = {"gpt2": GPT2, "llama": Llama}
    if config.get("model_type") not in kinds:
        raise ValueError(f"expected a gpt2 or llama model, not {config.get('model_type')!r}")
    require(config, quantization_config=[], quantization=[], auto_map=[{}], is_causal=[True])
    require(config, pruned_heads=[{}], per_layer_config=[{}])
    try:
        model = kinds[config["model_type"]](config, read_weights(name, dtype, device))
    except KeyError as error:
        raise ValueError(f"{name} lacks the setting or weight {error}") from None
    for window in ("sliding_window", "attention_chunk_size"):  # it hides nothing until it is full
        model.context = min(model.context, config.get(window) or model.context)
    return model
