"""Network functions, indexing and whole models on a GPU, beside PyTorch.

Each case is one function that both libraries run on the same values. A time is the wall time of a
call in a run of calls, so it is that of the host or the device, whichever is slower.
"""

import argparse
import fnmatch
import json
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

import tensorx as tx

Work = Callable[[], Any]
TENSORX = SimpleNamespace(
    xp=tx,
    nn=tx.nn,
    take=lambda x: tx.from_dlpack(x).copy(),
    layer_norm=tx.nn.layer_norm,
    rms_norm=partial(tx.nn.rms_norm, eps=1e-6),
    adamw=tx.optim.AdamW,
    clip=tx.optim.clip_grad_norm_,
    sort=tx.sort,
)
TORCH = SimpleNamespace(
    xp=torch,
    nn=torch.nn.functional,
    take=torch.clone,
    layer_norm=lambda x, *rest: torch.nn.functional.layer_norm(x, x.shape[-1:], *rest),
    rms_norm=lambda x, weight: torch.nn.functional.rms_norm(x, x.shape[-1:], weight, 1e-6),
    adamw=partial(torch.optim.AdamW, fused=True),
    clip=torch.nn.utils.clip_grad_norm_,
    sort=lambda x: x.sort()[0],
)
TOLERANCES = {"float32": 1e-3, "float16": 1e-2, "bfloat16": 5e-2}  # of the norm of the result


class Below(NamedTuple):
    """Random integers below `limit`."""

    limit: int
    shape: tuple[int, ...]


class Case(NamedTuple):
    name: str
    dtype: str
    inputs: list[tuple[int, ...] | Below]
    bind: Callable[..., Work]  # takes a library and the inputs


def forward(function: Callable[..., Any]) -> Callable[..., Work]:
    return lambda library, *inputs: partial(function, library, *inputs)


def with_gradients(function: Callable[..., Any]) -> Callable[..., Work]:
    def bind(library: Any, *inputs: Any) -> Work:
        leaves = [x.requires_grad_() for x in inputs if "int" not in str(x.dtype)]
        result = function(library, *inputs)
        seed = library.take(draw(tuple(result.shape), str(result.dtype).removeprefix("torch."), 99))

        def work() -> Any:
            for leaf in leaves:
                leaf.grad = None
            function(library, *inputs).backward(seed)
            return leaves[0].grad

        return work

    return bind


def both(name: str, dtype: str, inputs: list[Any], function: Callable[..., Any]) -> list[Case]:
    return [
        Case(name, dtype, inputs, forward(function)),
        Case(f"{name} +grad", dtype, inputs, with_gradients(function)),
    ]


def attention(library: Any, q: Any, k: Any, v: Any, causal: bool = False, mask: Any = None) -> Any:
    grouped = q.shape[1] != k.shape[1]
    return library.nn.scaled_dot_product_attention(q, k, v, mask, 0.0, causal, enable_gqa=grouped)


def masked_attention(library: Any, q: Any, k: Any, v: Any, kept: Any) -> Work:
    return partial(attention, library, q, k, v, mask=kept > 0)


def convolution(library: Any, x: Any, weight: Any, stride: int = 1) -> Any:
    groups = x.shape[1] // weight.shape[1]
    return library.nn.conv2d(x, weight, None, stride, weight.shape[-1] // 2, 1, groups)


def scatter_add(bins: int) -> Callable[..., Work]:
    return forward(lambda _, x, index: x.new_zeros(bins).scatter_reduce_(0, index, x, "sum"))


def optimizer_step(library: Any, *parameters: Any) -> Work:
    for x in parameters:
        x.requires_grad_().grad = x.detach() * 0.5
    optimizer = library.adamw(list(parameters), 1e-3)
    return lambda: (optimizer.step(), parameters[0].detach())[1]


def transformer_shapes(layers: int, width: int, vocabulary: int) -> list[Any]:
    layer = [(width,), (3 * width, width), (width, width)]
    layer += [(width,), (4 * width, width), (width, 4 * width)]
    return [(vocabulary, width), *layer * layers]


def scaled(weights: Any) -> list[Any]:
    return [w * 0.02 if w.ndim > 1 else w * 0.02 + 1 for w in weights]


def training_step(library: Any, tokens: Any, *weights: Any) -> Work:
    """A GPT with heads of 64 features and tied embeddings, under AdamW with clipping."""
    nn, parameters = library.nn, [w.requires_grad_() for w in scaled(weights)]
    table, *rest = parameters
    optimizer = library.adamw(parameters, 1e-4)

    def step() -> Any:
        optimizer.zero_grad()
        x = nn.embedding(tokens[:, :-1], table)
        for first in range(0, len(rest), 6):
            norm1, qkv, merge, norm2, up, down = rest[first : first + 6]
            heads = nn.linear(library.layer_norm(x, norm1), qkv).reshape(*x.shape[:2], 3, -1, 64)
            mixed = attention(library, *heads.permute(2, 0, 3, 1, 4), causal=True)
            x = x + nn.linear(mixed.transpose(1, 2).flatten(2), merge)
            x = x + nn.linear(nn.gelu(nn.linear(library.layer_norm(x, norm2), up)), down)
        logits = nn.linear(library.layer_norm(x), table)
        loss = nn.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        library.clip(parameters, 1.0)
        optimizer.step()
        return loss.detach()

    return step


def decoding_step(library: Any, token: Any, cache: Any, *weights: Any) -> Work:
    """One token through a transformer whose cache is (layer, 2, 1, head, position, 64)."""
    nn, (table, *rest) = library.nn, scaled(weights)

    def step() -> Any:
        x = nn.embedding(token, table)
        for layer in range(len(cache)):
            norm1, qkv, merge, norm2, up, down = rest[6 * layer : 6 * layer + 6]
            heads = nn.linear(library.rms_norm(x, norm1), qkv).reshape(3, 1, -1, 1, 64)
            cache[layer, :, :, :, -1:] = heads[1:]
            x = x + nn.linear(attention(library, heads[0], *cache[layer]).reshape(1, -1), merge)
            x = x + nn.linear(nn.silu(nn.linear(library.rms_norm(x, norm2), up)), down)
        return nn.linear(x, table)

    return step


def residual_blocks(library: Any, x: Any, *filters: Any) -> Any:
    def normalised(x: Any, weight: Any) -> Any:
        return library.nn.batch_norm(convolution(library, x, weight), None, None, training=True)

    for first, second in zip(filters[::2], filters[1::2], strict=True):
        x = library.nn.relu(x + normalised(library.nn.relu(normalised(x, first)), second))
    return x


# fmt: off
def cases() -> Iterator[Case]:
    for dtype in ("bfloat16", "float32"):
        for rows, length in [(1 << 19, 128), (1 << 16, 1024), (1 << 14, 4096), (2048, 32000)]:
            x, name = (rows, length), f"{rows}x{length}"
            yield from both(f"softmax {name}", dtype, [x], lambda m, x: m.nn.softmax(x, -1))
        for rows, length in [(1 << 16, 768), (1 << 14, 4096)]:
            x, w, name = (rows, length), (length,), f"{rows}x{length}"
            yield from both(f"layer_norm {name}", dtype, [x, w, w], lambda m, *a: m.layer_norm(*a))
        yield from both("rms_norm 16384x4096", dtype, [x, w], lambda m, *a: m.rms_norm(*a))
        yield from both("cross_entropy 4096x50257", dtype, [(4096, 50257), Below(50257, (4096,))],
                        lambda m, *a: m.nn.cross_entropy(*a))
        yield from both("gelu 64M", dtype, [(1 << 26,)], lambda m, x: m.nn.gelu(x))
        yield from both("silu 64M", dtype, [(1 << 26,)], lambda m, x: m.nn.silu(x))
        yield from both("linear 8192x1024x4096", dtype, [(8192, 1024), (4096, 1024), (4096,)],
                        lambda m, *a: m.nn.linear(*a))
        yield from both("attention causal 8x16x2048x64", dtype, [(8, 16, 2048, 64)] * 3,
                        partial(attention, causal=True))
        yield from both("attention 4x16x2048x128", dtype, [(4, 16, 2048, 128)] * 3, attention)
        yield Case("attention masked 32x12x512x64", dtype,
                   [*[(32, 12, 512, 64)] * 3, Below(8, (32, 1, 1, 512))], masked_attention)
        q, cache = (4, 32, 1, 128), (4, 8, 16384, 128)
        yield Case("attention decode 16k keys", dtype, [q, cache, cache], forward(attention))
        yield Case("attention decode masked", dtype, [q, cache, cache, Below(8, (4, 1, 1, 16384))],
                   masked_attention)
        for name, x, w, stride in [
            ("3x3 64ch 56px", (64, 64, 56, 56), (64, 64, 3, 3), 1),
            ("3x3 256ch 14px", (64, 256, 14, 14), (256, 256, 3, 3), 1),
            ("1x1 256ch 56px", (64, 256, 56, 56), (64, 256, 1, 1), 1),
            ("7x7 stride 2", (64, 3, 224, 224), (64, 3, 7, 7), 2),
            ("depthwise 3x3", (64, 144, 56, 56), (144, 1, 3, 3), 1),
        ]:
            yield from both(f"conv2d {name}", dtype, [x, w], partial(convolution, stride=stride))
        images = [(64, 64, 112, 112)]
        yield from both("max_pool2d 3x3", dtype, images, lambda m, x: m.nn.max_pool2d(x, 3, 2, 1))
        yield from both("avg_pool2d 2x2", dtype, images, lambda m, x: m.nn.avg_pool2d(x, 2))
        yield from both("batch_norm", dtype, images,
                        lambda m, x: m.nn.batch_norm(x, None, None, training=True))
        yield from both("embedding 16k of 50257x768", dtype, [Below(50257, (16384,)), (50257, 768)],
                        lambda m, *a: m.nn.embedding(*a))
        yield Case("model GPT step 12x768 8x1024", dtype,
                   [Below(50304, (8, 1025)), *transformer_shapes(12, 768, 50304)], training_step)
        yield Case("model GPT step 4x128 16x128", dtype,
                   [Below(256, (16, 129)), *transformer_shapes(4, 128, 256)], training_step)
        yield Case("model decode 16x2048", dtype,
                   [Below(32000, (1,)), (16, 2, 1, 32, 1024, 64),
                    *transformer_shapes(16, 2048, 32000)], decoding_step)
        yield Case("model residual blocks +grad", dtype,
                   [(64, 128, 28, 28), *[(128, 128, 3, 3)] * 4], with_gradients(residual_blocks))
    n = 1 << 24
    yield Case("adamw 73 tensors", "float32", transformer_shapes(12, 768, 50304), optimizer_step)
    for bins in (16, 1024, 1 << 20):
        yield Case(f"scatter_add 16M to {bins}", "float32", [(n,), Below(bins, (n,))],
                   scatter_add(bins))
    yield Case("sort 16M", "float32", [(n,)], forward(lambda m, x: m.sort(x)))
    yield Case("sort 4096x4096", "float32", [(4096, 4096)], forward(lambda m, x: m.sort(x)))
    yield Case("topk 50 of 64x128k", "float32", [(64, 1 << 17)],
               forward(lambda _, x: x.topk(50)[0]))
    yield Case("topk 8 of 256kx64", "float32", [(1 << 18, 64)], forward(lambda _, x: x.topk(8)[0]))
    yield from both("irfft of rfft 4096x4096", "float32", [(4096, 4096)],
                    lambda m, x: m.xp.fft.irfft(m.xp.fft.rfft(x) * 1j))
# fmt: on


def draw(what: tuple[int, ...] | Below, dtype: str, seed: int) -> Any:
    source = {"generator": torch.Generator("cuda").manual_seed(seed), "device": "cuda"}
    if isinstance(what, Below):
        return torch.randint(what.limit, what.shape, **source)
    return torch.randn(what, **source).to(getattr(torch, dtype))


def seconds_of(work: Work, calls: int) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(calls):
        work()
    torch.cuda.synchronize()
    return (time.perf_counter() - started) / calls


def kernel_times(work: Work) -> dict[str, float]:
    """Return the microseconds that one call spends in each kernel, the longest first."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        seconds_of(work, 1)
    times: Counter[str] = Counter()
    for event in profile.key_averages():
        if event.device_time_total:
            times[f"{event.count} x {event.key[:90]}"] += round(event.device_time_total, 1)
    return dict(times.most_common())


def measure(case: Case, profiled: bool) -> dict[str, Any]:
    inputs = [draw(what, case.dtype, seed) for seed, what in enumerate(case.inputs)]
    works = [case.bind(library, *map(library.take, inputs)) for library in (TENSORX, TORCH)]
    ours, theirs = torch.from_dlpack(works[0]()).float(), works[1]().float()
    error = float(torch.linalg.vector_norm(ours - theirs) / torch.linalg.vector_norm(theirs))
    del ours, theirs
    counts = [min(max(int(5e-3 / seconds_of(work, 1)), 1), 100) for work in works]
    rounds = [list(map(seconds_of, works, counts)) for _ in range(5)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    row = {"tensorx": ours, "torch": theirs, "error": error}
    return row | ({"kernels": list(map(kernel_times, works))} if profiled else {})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'attention*bfloat16'")
    parser.add_argument("--json", type=Path, help="gets a line as each case finishes")
    parser.add_argument("--kernels", action="store_true", help="save each kernel's time too")
    options = parser.parse_args()
    # TF32 keeps 10 bits of 23, so nobody may use it. cuDNN tries its algorithms and keeps the best.
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'case':<48}{'tensorx ms':>11}{'torch ms':>10}{'speed-up':>10}{'error':>9}")
    ratios, wrong = [], 0
    for case in cases():
        name = f"{case.name} {case.dtype}"
        if not any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns):
            continue
        try:
            row = measure(case, options.kernels)
        except Exception as error:  # the other cases still count
            print(f"{name:<48}FAILED: {error!r}", flush=True)
            wrong += 1
            continue
        ratios.append(row["torch"] / row["tensorx"])
        agrees = row["error"] < TOLERANCES[case.dtype]
        wrong += not agrees
        print(
            f"{name:<48}{row['tensorx'] * 1e3:11.3f}{row['torch'] * 1e3:10.3f}{ratios[-1]:9.2f}x"
            f"{row['error']:9.0e}{'' if agrees else '  WRONG'}",
            flush=True,
        )
        if options.json:
            with options.json.open("a") as file:
                print(json.dumps({"case": name, **row}), file=file)
    if not ratios:
        sys.exit("no case ran")
    print(
        f"{len(ratios)} cases, {wrong} wrong, {sum(ratio < 0.95 for ratio in ratios)} under 0.95x, "
        f"geometric mean {statistics.geometric_mean(ratios):.2f}x"
    )
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
