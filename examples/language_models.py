"""GPT-2 and Llama, with a cache of keys and values. Activations are (position, feature)."""

from typing import Any

from pretrained import Weights, read_config, read_weights

import tensorx as tx
from tensorx import Tensor, nn


class Cache:
    """The keys and values of the `length` positions so far."""

    def __init__(self, model: "Model", room: int) -> None:
        if room > model.context:
            raise ValueError(f"{room} tokens do not fit the model's context of {model.context}")
        shape = (2, model.key_heads, room, model.depth)
        self.layers = [model.embedding.new_zeros(shape) for _ in model.layers]
        self.length = 0

    def attend(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Each is (head, position, feature), for the new positions."""
        keys, values = self.layers[layer][:, :, : self.length + q.shape[1]]
        keys[:, self.length :], values[:, self.length :] = k, v
        heads = nn.scaled_dot_product_attention(q, keys, values, is_causal=True)
        return heads.transpose(0, 1).flatten(1)


def take_layers(weights: Weights, prefix: str, count: int) -> list[Weights]:
    def layer(start: str) -> Weights:
        names = [name for name in weights if name.startswith(start)]
        return {name.removeprefix(start): weights.pop(name) for name in names}

    return [layer(f"{prefix}{i}.") for i in range(count)]


class GPT2:
    def __init__(self, config: Any, weights: Weights) -> None:
        self.weights = {name.removeprefix("transformer."): x for name, x in weights.items()}
        self.layers = take_layers(self.weights, "h.", config["n_layer"])
        self.embedding, self.eps = self.weights["wte.weight"], config["layer_norm_epsilon"]
        self.key_heads, self.context = config["n_head"], config["n_positions"]
        self.depth = config["n_embd"] // config["n_head"]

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
            x += dense(cache.attend(i, *qkv.permute(1, 2, 0, 3)), w, "attn.c_proj")
            hidden = nn.gelu(dense(norm(x, w, "ln_2"), w, "mlp.c_fc"), "tanh")
            x += dense(hidden, w, "mlp.c_proj")
        cache.length = now.stop
        return self.embedding @ norm(x[-1], self.weights, "ln_f")


class Llama:
    def __init__(self, config: Any, weights: Weights) -> None:
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        if rope.get("rope_type", rope.get("type", "default")) != "default":
            raise ValueError("scaled rotary positions are not supported")
        if config.get("attention_bias") or config.get("mlp_bias"):
            raise ValueError("Llama models with biases are not supported")
        self.layers = take_layers(weights, "model.layers.", config["num_hidden_layers"])
        for w in self.layers:  # one larger product is faster than several
            w["qkv"] = tx.concat([w.pop(f"self_attn.{n}_proj.weight") for n in "qkv"])
            w["gate_up"] = tx.concat([w.pop(f"mlp.{n}_proj.weight") for n in ("gate", "up")])
        self.embedding = weights["model.embed_tokens.weight"]
        self.head = weights.get("lm_head.weight", self.embedding)
        self.last_norm, self.eps = weights["model.norm.weight"], config["rms_norm_eps"]
        self.heads, self.context = config["num_attention_heads"], config["max_position_embeddings"]
        self.key_heads = config.get("num_key_value_heads", self.heads)
        self.depth = config.get("head_dim") or config["hidden_size"] // self.heads
        powers = tx.arange(0, self.depth, 2, device=self.head.device) / self.depth
        self.speeds = 1 / rope.get("rope_theta", config.get("rope_theta", 1e4)) ** powers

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
            x += cache.attend(i, q, k, v) @ w["self_attn.o_proj.weight"].T
            both = nn.rms_norm(x, w["post_attention_layernorm.weight"], self.eps) @ w["gate_up"].T
            gate, up = both.reshape(count, 2, -1).transpose(0, 1)
            x += (nn.silu(gate) * up) @ w["mlp.down_proj.weight"].T
        cache.length += count
        return self.head @ nn.rms_norm(x[-1], self.last_norm, self.eps)


Model = GPT2 | Llama


def load_model(name: str, dtype: str = "float32", device: str = "cpu") -> Model:
    config = read_config(name)
    kinds: dict[str, type[Model]] = {"gpt2": GPT2, "llama": Llama}
    if config.get("model_type") not in kinds:
        raise ValueError(f"expected a gpt2 or llama model, not {config.get('model_type')!r}")
    return kinds[config["model_type"]](config, read_weights(name, dtype, device))
