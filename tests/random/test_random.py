"""Threefry streams bit for bit, and the distributions that are made of them."""

import copy
import math
import pickle

import numpy as np
import pytest
from support import FLOATS, LAYOUTS, assert_close, assert_same, finfo, make, read, sample

import tensorx as tx

on_each_device = pytest.mark.each_device(share=0.25)

SEED, KEY = 0x0123456789ABCDEF, (0x89ABCDEF, 0x01234567, 0, 0)
G = tx.Generator(SEED)
COUNT = 20_000
TURNS = [(10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20)]
KNOWN_ANSWERS = [  # Random123's kat_vectors: counter, key, result
    ([0] * 4, [0] * 4, [0x9C6CA96A, 0xE17EAE66, 0xFC10ECD4, 0x5256A7D8]),
    ([2**32 - 1] * 4, [2**32 - 1] * 4, [0x2A881696, 0x57012287, 0xF6C7446E, 0xA16A6732]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0, 0x082EFA98, 0xEC4E6C89],
        [0x59CD1DBB, 0xB8879579, 0x86B5D00C, 0xAC8B6D84],
    ),
]


def threefry(key, counter):
    """As Threefish is published: mix the two pairs, then swap words 1 and 3."""
    key, counter = np.broadcast_arrays(np.uint32(key), np.uint32(counter))
    keys = [key[..., i] for i in range(4)]
    keys.append(np.bitwise_xor.reduce(key, -1) ^ np.uint32(0x1BD11BDA))
    x = [counter[..., i] + keys[i] for i in range(4)]
    for done in range(1, 21):
        for i, turn in zip((0, 2), TURNS[(done - 1) % 8], strict=True):
            x[i] = x[i] + x[i + 1]
            x[i + 1] = (x[i + 1] << turn | x[i + 1] >> 32 - turn) ^ x[i]
        x[1], x[3] = x[3], x[1]
        if done % 4 == 0:
            x = [x[i] + keys[(done // 4 + i) % 5] for i in range(4)]
            x[3] = x[3] + np.uint32(done // 4)
    return np.stack(x, -1)


def stream(count, first=0):
    blocks = np.arange(-(-count // 4), dtype="uint64") + np.uint64(first)
    counters = np.stack([blocks, 0 * blocks], -1).view("uint32")
    return threefry(KEY, counters).ravel()[:count]


def fractions(words, dtype):
    kept, words = finfo(dtype).nmant + 1, words.view("uint64") if dtype == "float64" else words
    return ((words >> 8 * words.itemsize - kept) / 2**kept).astype(dtype)


def at_block(block):
    return tx.Generator.from_state([1, *KEY, block % 2**32, block >> 32])


def assert_follows(x, cdf):
    """Kolmogorov's test, which a right sample fails once in 1500."""
    shares = cdf(np.sort(read(x).astype(float).ravel()))
    distance = abs(shares - (np.arange(shares.size) + 0.5) / shares.size).max()
    assert distance * math.sqrt(shares.size) < 2


def assert_frequencies(x, shares):
    """Within four standard deviations, so exactly where a share is 0 or 1."""
    x, shares = read(x).ravel().astype(int), np.asarray(shares) / np.sum(shares)
    found = np.bincount(x, minlength=len(shares)) / x.size
    assert (abs(found - shares) <= 4 * np.sqrt(shares * (1 - shares) / x.size)).all(), found


def normal_cdf(x):
    return np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


@pytest.mark.each_device
def test_known_answers():
    counters, keys, results = np.array(KNOWN_ANSWERS, "uint32").transpose(1, 0, 2)
    assert (threefry(keys, counters) == results).all()
    assert_same(tx.random.threefry4x32(make(keys), make(counters)), results)


@on_each_device
@pytest.mark.parametrize("layout", LAYOUTS)
def test_threefry_broadcasts(layout):
    keys, counters = stream(12).reshape(3, 1, 4), stream(404, 9).reshape(101, 4)
    found = tx.random.threefry4x32(make(keys, layout), make(counters, layout))
    assert_same(found, threefry(keys, counters))


@pytest.mark.each_device
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("first", [0, 2**32 - 3, 2**64 - 3])
def test_uniforms_are_the_top_bits_of_the_stream(first, dtype):
    for count in (0, 1, 3, 64, 65, 1031):
        words = stream(count * (2 if dtype == "float64" else 1), first)
        x, after = tx.random.uniform(at_block(first), (count,), dtype=dtype)
        assert_same(x, fractions(words, dtype))
        assert after == at_block((first + -(-words.size // 4)) % 2**64)


@on_each_device
@pytest.mark.parametrize("dtype", FLOATS)
def test_bits_to_uniform_stays_below_one(dtype):
    words = np.concatenate([np.uint32([0, 0, 2**32 - 1, 2**32 - 1]), stream(96)]).reshape(10, 10)
    x = tx.random.bits_to_uniform(make(words, "transposed"), dtype)
    assert_same(x, fractions(words, dtype))
    assert read(x).astype(float).max() == 1 - float(finfo(dtype).eps) / 2


@pytest.mark.each_device
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_normals_are_box_and_mullers_of_pairs_of_words(dtype):
    bits = finfo(dtype).bits
    first, second = stream(1002 * bits // 32).view(f"uint{bits}").reshape(-1, 2).T
    share = (((first >> 1).astype(dtype) + 0.5) / 2.0 ** (bits - 1)).astype(np.longdouble)
    angle = second.view(f"int{bits}") * np.arccos(np.longdouble(-1)) / 2 ** (bits - 1)
    radius = np.sqrt(-2 * np.log(share))
    exact = (radius * np.stack([np.cos(angle), np.sin(angle)])).T.ravel()
    x, _ = tx.random.normal(G, (1001,), dtype=dtype)
    assert_close(x, exact[:-1], dtype, 6, radius.repeat(2)[:-1])


@pytest.mark.usefixtures("restore_threads")
@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_draws_are_the_same_at_any_thread_count(dtype):
    found = []
    for threads in (1, 2, 5):
        tx.set_num_threads(threads)
        tx.manual_seed(SEED)
        x = tx.rand(300_001, dtype=dtype)
        draws = (x, tx.randn(x.shape, dtype=dtype), x.dropout(0.3), tx.randperm(70_001))
        found.append([read(each).tobytes() for each in draws])
    assert found[0] == found[1] == found[2]


CONTINUOUS = {
    "uniform": ({"low": -2, "high": 6}, lambda x: (x + 2) / 8),
    "normal": ({"mean": 3, "std": 2}, lambda x: normal_cdf((x - 3) / 2)),
    "exponential": ({"rate": 4}, lambda x: -np.expm1(-4 * x)),
    "gumbel": ({}, lambda x: np.exp(-np.exp(-x))),
}


@on_each_device
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name, dtype):
    options, cdf = CONTINUOUS[name]
    x, _ = getattr(tx.random, name)(G, (COUNT,), dtype=dtype, **options)
    assert x.dtype.name == dtype
    assert_follows(x, cdf)
    values = read(x).astype(float)
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 4 / math.sqrt(COUNT)


def test_complex_draws():
    z, u = (
        draw(G, (COUNT,), dtype="complex64")[0] for draw in (tx.random.normal, tx.random.uniform)
    )
    for part in (tx.real, tx.imag):
        assert_follows(part(z), lambda x: normal_cdf(x * math.sqrt(2)))
        assert_follows(part(u), lambda x: x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_stays_in_its_range(dtype):
    eps, most = float(finfo(dtype).eps), float(finfo(dtype).max)
    for low, high in [(1, 1 + 2 * eps), (-1 - 2 * eps, -1), (-most, most)]:
        x = read(tx.random.uniform(G, (999,), low, high, dtype=dtype)[0]).astype(float)
        assert low <= x.min() < x.max() < high


@pytest.mark.each_device(share=0.3)
@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (-128, 128, "int8"),
        (5, 6, "uint8"),
        (-3, 4, "int64"),
        (0, 2**32, "uint32"),
        (-(2**62), 2**63 - 5, "int64"),
        (0, 2**64, "uint64"),
    ],
)
def test_integers_are_a_fraction_of_the_range(low, high, dtype):
    coarse, fine = stream(400).view("uint64").astype(object).reshape(2, 100)
    share = coarse * 2**64 + fine * (high - low > 2**32)
    x, _ = tx.random.integers(G, (100,), low, high, dtype=dtype)
    assert_same(x, (low + share * (high - low) // 2**128).astype(dtype))


@on_each_device
@pytest.mark.parametrize("p", [0, 0.3, 1])
def test_bernoulli(p):
    flags = stream(COUNT) < p * 2**32
    assert_same(tx.random.bernoulli(G, (COUNT,), p)[0], flags)
    assert_same(tx.random.bernoulli(G, p=make(np.full(COUNT, float(p))))[0], flags)
    tx.manual_seed(SEED)
    x = tx.full((COUNT, 2), 7.0)
    assert_frequencies(x[:, 0].bernoulli_(p), [1 - p, p])
    assert_same(x, np.stack([flags, np.full(COUNT, 7)], 1).astype("float32"))


@on_each_device
def test_categorical():
    shares = np.array([[0, 1, 3, 0, 4, 0], [0, 0, 0, 0, 0, 1], [1, 1, 1, 1, 1, 1]])
    logits = make((np.log(shares) + 1000).T)
    x, _ = tx.random.categorical(G, logits, (5000, 3), axis=0)
    for i, row in enumerate(shares):
        assert_frequencies(x[:, i], row)
    assert_frequencies(tx.random.categorical(G, logits[:, 0], (5000,))[0], shares[0])
    assert tx.random.categorical(G, logits[:, 1])[0].tolist() == 5
    assert tx.random.categorical(G, tx.zeros((0, 3)))[0].shape == (0,)


def test_permutations():
    order, _ = tx.random.permutation(G, 1001)
    assert_same(order, stream(2002).view("uint64").argsort())
    rows = sample("float32", (1001, 2))
    assert_same(tx.random.permutation(G, make(rows))[0], rows[read(order)])
    assert [tx.randperm(n).tolist() for n in (0, 1)] == [[], [0]]


def test_derived_streams_are_distinct_and_uncorrelated():
    _, later = tx.random.uniform(G)
    family = [G, *G.split(3), *later.split(), *G.split()[0].split(), *map(G.fold_in, (0, 1, 2**32))]
    assert len(set(family)) == len(family)
    draws = [read(tx.random.uniform(each, (COUNT,))[0]) for each in family]
    assert abs(np.corrcoef(draws) - np.eye(len(family))).max() < 4.5 / math.sqrt(COUNT)
    assert (G.split(0), G.split(3)[:2]) == ((), G.split())


@pytest.mark.each_device
def test_derived_keys_are_pinned():
    place = threefry(KEY, [5, 0, 1, 0])
    for child, counter in [
        (at_block(5).split()[1], [1, 0, 2, 0]),
        (at_block(5).fold_in(7), [7, 0, 3, 0]),
    ]:
        assert child.state.tolist() == [1, *threefry(place, counter).tolist(), 0, 0]


def test_the_state_of_version_1(tmp_path):
    _, g = tx.random.uniform(G, (17,))
    assert_same(g.state, np.uint32([1, 0x89ABCDEF, 0x01234567, 0, 0, 5, 0]))
    tx.save(tmp_path / "g.safetensors", {"state": g.state})
    loaded = tx.Generator.from_state(tx.load(tmp_path / "g.safetensors")["state"])
    assert loaded == pickle.loads(pickle.dumps(g)) == copy.deepcopy(g) == g != G
    with pytest.raises(AttributeError, match="never changes"):
        g._position = 0


@pytest.mark.each_device
def test_the_default_stream_resumes():
    tx.manual_seed(SEED)
    assert_same(tx.rand(6), fractions(stream(6), "float32"))
    state = tx.random.get_state()
    for _ in range(2):
        assert_same(tx.rand(6), fractions(stream(6, 2), "float32"))
        tx.random.set_state(state)


@pytest.mark.each_device(share=0.4)
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
def test_dropout_and_its_gradient_keep_the_same_elements(layout, dtype):
    values, given = (sample(dtype, (13, 81), seed=seed) for seed in (0, 1))
    values[0], kept = np.inf, stream(13 * 81).reshape(13, 81) >= 0.75 * 2**32
    x = make(values, layout).requires_grad_()
    tx.manual_seed(SEED)
    y = tx.nn.dropout(x, 0.75)
    y.backward(make(given))
    for found, source in ((y.detach(), values), (x.grad, given)):
        assert_same(found, np.where(kept, source.astype(float) * 4, 0).astype(dtype))


@on_each_device
def test_dropout_at_its_limits_and_in_place():
    x = tx.ones(1001)
    assert x.dropout(0) is x and tx.nn.dropout(x, 0.5, training=False) is x
    assert_same(x.dropout(1), np.zeros(1001, "float32"))
    tx.manual_seed(SEED)
    tail = x[1:]
    assert tail.dropout_(0.5) is tail
    assert_same(x, np.float32([1, *(stream(1000) >> 31) * 2]))


@on_each_device
@pytest.mark.parametrize(
    ("p", "shares"),
    [(0, [0, 1, 0, 0, 0]), (0.5, [0, 4, 0, 0, 2]), (0.8, [1, 4, 0, 1, 2]), (1, [1, 4, 0, 1, 2])],
)
def test_topp_leaves_out_the_tail_and_treats_ties_alike(p, shares):
    tx.manual_seed(SEED)
    tokens = make(np.tile(np.float32([1, 4, 0, 1, 2]) / 8, (2, 500, 1))).topp(p)
    assert (tokens.shape, tokens.dtype) == ((2, 500, 1), tx.int64)
    assert_frequencies(tokens, shares)


def test_topp_of_one_row_of_none_and_of_subnormals():
    tx.manual_seed(SEED)
    assert tx.tensor([0.1, 0.9]).topp(0.5).tolist() == [1]
    assert tx.zeros((0, 3)).topp(0.5).shape == (0, 1)
    assert_frequencies(make(np.tile([5e-324, 0], (50, 1))).topp(1), [1, 0])


REFUSALS = [
    (TypeError, lambda: tx.Generator(1.5)),
    (OverflowError, lambda: tx.Generator(2**64)),
    (TypeError, lambda: tx.random.normal(7, (2,))),
    (ValueError, lambda: G.split(-1)),
    (ValueError, lambda: tx.random.set_state([2, 0, 0, 0, 0, 0, 0])),
    (ValueError, lambda: tx.random.set_state([1, 0, 0])),
    (ValueError, lambda: tx.random.set_state([1, 0, 0, 0, 0, 0, -1])),
    (TypeError, lambda: tx.random.threefry4x32(tx.zeros(4), tx.zeros(4))),
    (ValueError, lambda: tx.random.threefry4x32(*tx.zeros((2, 3), dtype="uint32"))),
    (ValueError, lambda: tx.random.bits_to_uniform(tx.zeros(3, dtype="uint32"), "float64")),
    (TypeError, lambda: tx.rand(2, dtype="int32")),
    (ValueError, lambda: tx.randn(-1)),
    (ValueError, lambda: tx.random.uniform(G, 2, 1, 0)),
    (ValueError, lambda: tx.random.uniform(G, 2, 0, 1e5, dtype="float16")),
    (ValueError, lambda: tx.random.normal(G, 2, std=-1)),
    (ValueError, lambda: tx.random.exponential(G, 2, rate=0)),
    (ValueError, lambda: tx.randint(3, 3, (2,))),
    (OverflowError, lambda: tx.randint(257, (2,), dtype="uint8")),
    (OverflowError, lambda: tx.randperm(129, dtype="int8")),
    (ValueError, lambda: tx.ones(2).bernoulli_(1.5)),
    (ValueError, lambda: tx.ones(2).bernoulli_(tx.tensor([0.5, math.nan]))),
    (ValueError, lambda: tx.ones(2).bernoulli_(tx.zeros((3, 2)))),
    (ValueError, lambda: tx.random.categorical(G, [-math.inf, -math.inf])),
    (ValueError, lambda: tx.random.categorical(G, [0, math.nan])),
    (ValueError, lambda: tx.random.categorical(G, tx.zeros((2, 0)))),
    (ValueError, lambda: tx.ones(2).dropout(math.nan)),
    (TypeError, lambda: tx.arange(2).dropout(0.5)),
    (ValueError, lambda: tx.zeros(2).topp(0.5)),
    (ValueError, lambda: tx.tensor([1, -0.1]).topp(0.5)),
    (ValueError, lambda: tx.tensor([1, math.nan]).topp(0.5)),
    (ValueError, lambda: tx.ones(2).topp(2)),
]


@pytest.mark.parametrize(("error", "call"), REFUSALS)
def test_a_refusal_leaves_the_stream_where_it_was(error, call):
    tx.manual_seed(SEED)
    with pytest.raises(error, match=r"^\w+: "):
        call()
    assert tx.Generator.from_state(tx.random.get_state()) == G
