"""Random contractions, and their values and gradients by listing every combination.

Nothing here reads a spec: a problem is drawn as formulas for positions, and then written out.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ARITY = {"einsum": None, "outer_sum": 2, "einmax": 1, "tropical": 2, "log_einsum": 2}


class Axis(NamedTuple):
    length: int
    position: Callable  # of a dict from labels to their values


class Problem(NamedTuple):
    spec: str
    operands: list[list[Axis]]
    result: list[Axis]
    labels: dict[str, int]
    sizes: dict | None = None  # for the argument of that name

    @property
    def shapes(self):
        return [tuple(axis.length for axis in axes) for axes in self.operands]


def _plain(label, labels):
    return Axis(labels[label], lambda at: at[label])


def plain_problem(spec, **labels):
    """Return the problem of a spec such as `ij,jk->ik`."""
    *operands, result = (
        [_plain(label, labels) for label in side] for side in spec.replace("->", ",").split(",")
    )
    return Problem(spec, operands, result, labels)


def window(outer, inner, labels, stride=1, dilation=1, padded=False):
    span = 1 + (labels[inner] - 1) * dilation
    length = labels[outer] * stride if padded else (labels[outer] - 1) * stride + span
    shift = span // 2 if padded else 0
    return Axis(length, lambda at: stride * at[outer] + dilation * at[inner] - shift)


def _places(axes, at, count):
    """Return each combination's flat position, or one past the end if it lies in the padding."""
    flat, inside, size = np.zeros(count, int), np.ones(count, bool), 1
    for length, position in axes:
        index = position(at)
        flat, size = flat * length + index, size * length
        inside &= (index >= 0) & (index < length)
    return np.where(inside, flat, size)


def _lowest(dtype):
    return -np.inf if dtype.kind == "f" else dtype.kind != "b" and np.iinfo(dtype).min


def brute_force(function, problem, arrays, g=None):
    """Return the result, and with `g` a list of it and the gradients."""
    dtype, shape = arrays[0].dtype, tuple(axis.length for axis in problem.result)
    count = np.prod([*problem.labels.values()], dtype=int)
    values = np.indices(problem.labels.values()).reshape(len(problem.labels), count)
    at = dict(zip(problem.labels, values, strict=True))
    adds = function in ("einsum", "outer_sum")
    identity = np.array(0 if adds else _lowest(dtype), dtype)
    sources = [_places(axes, at, count) for axes in problem.operands]
    factors = np.array([np.append(x, identity)[i] for x, i in zip(arrays, sources, strict=True)])
    terms = (np.multiply if function == "einsum" else np.add).reduce(factors, dtype=dtype)
    cells = _places(problem.result, at, count)
    out = np.full(np.prod(shape, dtype=int) + 1, identity)
    (np.add if adds else np.maximum).at(out, cells, terms)
    shares = adds | ((terms == out[cells]) & (terms > -np.inf))
    if function == "log_einsum":
        shares = np.where(terms == -np.inf, 0, np.exp(terms - out[cells]))
        shares[terms == np.inf] = 1
        totals = np.zeros_like(out)
        np.add.at(totals, cells, shares)
        out, shares = out + np.log(totals), shares / np.where(totals == 0, 1, totals)[cells]
    results = [out[:-1].reshape(shape)]
    if g is None:
        return results[0]
    for i, x in enumerate(arrays):
        slopes = np.delete(factors, i, 0).prod(0).conj() if function == "einsum" else shares
        gradient = np.zeros(x.size + 1, dtype)
        np.add.at(gradient, sources[i], np.append(g, 0)[cells] * slopes)
        results.append(gradient[:-1].reshape(x.shape))
    return results


def _size(rng):
    return 0 if rng.random() < 0.03 else rng.choice((1, 2, 2, 3, 3, 4))


def numpy_problem(seed, count=None):
    rng = random.Random(seed)
    pool = {label: _size(rng) for label in [*rng.sample("abcxyzABZ", rng.randint(1, 5)), 0, 1]}
    letters, dots = [label for label in pool if isinstance(label, str)], rng.random() < 0.4
    texts, operands, labels, written = [], [], {}, []
    for _ in range(count or rng.randint(1, 5)):
        own = rng.choices(letters, k=rng.randint(0, 3))
        written += own
        text = "".join(own)
        if dots and rng.random() < 0.8:
            cut = rng.randint(0, len(own))
            own[cut:cut], text = [0, 1][rng.randint(0, 2) :], f"{text[:cut]}...{text[cut:]}"
        stretched = {label for label in own if rng.random() < 0.15}
        for label in own:
            labels[label] = labels.get(label, 1) if label in stretched else pool[label]
        texts.append(text)
        operands.append([Axis(1, lambda _: 0) if k in stretched else _plain(k, pool) for k in own])
    spec, stack = rng.choice((",", " , ")).join(texts), [k for k in (0, 1) if k in labels]
    result = stack + sorted(label for label in written if written.count(label) == 1)
    if rng.random() < 0.7:
        result = [label for label in sorted(set(written)) if rng.random() < 0.5]
        rng.shuffle(result)
        cut, text = rng.randint(0, len(result)), "".join(result)
        result[cut:cut] = stack
        spec += f"->{text[:cut]}{'...' * dots}{text[cut:]}"
    return Problem(spec, operands, [_plain(label, labels) for label in result], labels)


class _Writer:
    """Draws the shapes of a spec in OCANNL's notation."""

    def __init__(self, rng):
        self.rng, self.in_words = rng, rng.random() < 0.7
        names = ["n", "row", "k2", "c_in"] if self.in_words else list("pqrs")
        self.pool = {name: _size(rng) for name in names[: rng.randint(2, 4)]}
        self.variables = {}
        self.labels, self.read = {}, set()  # all that are used, and those that a shape reveals
        self.has_words = False

    def use(self, label, size, revealed):
        self.labels[label] = size
        self.read |= {label} if revealed else set()
        return _plain(label, self.labels)

    def axis(self, of_operand):
        rng, pool = self.rng, self.pool
        kind = rng.choice("llllll_f" + "sww" * self.in_words)
        name, other = rng.choices(list(pool), k=2)
        if kind == "_" and of_operand:
            return "_", self.use(len(self.labels), rng.randint(1, 2), True)
        if kind == "f":
            position = rng.randint(0, 2)
            length = position + 1 + of_operand * rng.randint(0, 1)
            return str(position), Axis(length, lambda _: position)
        stride, dilation, mode = rng.randint(1, 3), rng.choice((1, 1, 2, 9)), rng.choice("<= ")
        if kind == "s":
            self.use(name, pool[name], of_operand)
            offset, self.has_words = rng.randrange(stride), True
            text = f"{stride}*{name}" + f"+{offset}" * bool(offset)
            return text, Axis(stride * pool[name], lambda at: stride * at[name] + offset)
        if kind == "w" and pool[other] and (pool[name] or mode == "="):
            revealed = of_operand and (mode == "=" or name != other)
            self.use(name, pool[name], revealed and (mode == "=" or other in self.read))
            self.use(other, pool[other], False)
            self.has_words = True
            outer, inner = f"{stride}*" * (stride > 1), f"{dilation}*" * (dilation > 1)
            axis = window(name, other, pool, stride, dilation, mode == "=")
            return f"{outer}{name}{mode}+{inner}{other}", axis
        return name, self.use(name, pool[name], of_operand)

    def shape(self, of_operand):
        rng, texts, axes = self.rng, {}, []
        with_variable = rng.choice(["batch", "output", "input", *[None] * 5])
        for kind in ("batch", "output", "input"):
            items = [self.axis(of_operand) for _ in range(rng.randint(0, 1 + (kind == "output")))]
            items = [(text, [axis]) for text, axis in items]
            name = rng.choice((f"...{kind}", "..v.."))
            if kind == with_variable and (of_operand or name in self.variables):
                sizes = self.variables.setdefault(name, (2, 3)[rng.randint(0, 2) :])
                own = [self.use((name, i), size, True) for i, size in enumerate(sizes)]
                items.insert(rng.randint(0, len(items)), (name.removesuffix(kind), own))
            self.has_words |= self.in_words and len(items) > 1
            texts[kind] = ("," if self.in_words else " ").join(text for text, _ in items)
            axes += [axis for _, own in items for axis in own]
        batch, inputs = (
            texts[k] and texts[k] + end for k, end in [("batch", "|"), ("input", "->")]
        )
        return batch + inputs + texts["output"], axes


def ocannl_problem(seed, count=None):
    rng = random.Random(seed)
    while True:
        writer = _Writer(rng)
        texts, operands = zip(
            *(writer.shape(True) for _ in range(count or rng.randint(1, 3))), strict=True
        )
        text, result = writer.shape(False)
        sides = ([axis.length for axis in axes] for axes in (*operands, result))
        small = max(map(np.prod, [[*writer.labels.values()], *sides])) <= 3000
        if small and writer.has_words == writer.in_words:
            sizes = {k: n for k, n in writer.labels.items() if k not in writer.read}
            return Problem(f"{'; '.join(texts)} => {text}", operands, result, writer.labels, sizes)
