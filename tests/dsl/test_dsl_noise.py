"""The random leaves of tensorx.dsl, against Threefry stated in Python."""

import numpy as np
import pytest
from scipy import stats
from support import read

from tensorx import dsl

TURNS = [(10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20)]
STEP = dsl.symbol("step")


def threefry(key, counter):
    keys = [*key, key[0] ^ key[1] ^ key[2] ^ key[3] ^ 0x1BD11BDA]
    x = list(counter)
    for turn in range(21):
        if turn % 4 == 0:
            x = [
                (x[i] + keys[(turn // 4 + i) % 5] + turn // 4 * (i == 3)) % 2**32 for i in range(4)
            ]
        pairs = [(0, 3), (2, 1)] if turn % 2 else [(0, 1), (2, 3)]
        for (a, b), bits in zip(pairs, TURNS[turn % 8], strict=True) if turn < 20 else ():
            x[a] = (x[a] + x[b]) % 2**32
            x[b] = (x[b] << bits | x[b] >> 32 - bits) % 2**32 ^ x[a]
    return x


def block(n):
    return [n % 2**32, n >> 32, 0, 0]


def fractions(key, count, each):
    words = [word for j in range(count) for word in threefry(key, block(j))[:each]]
    return [(word >> 8) / 2**24 for word in words[:count]]


def value(term, seed=0, **inputs):
    return read(dsl.build(term, seed)(**inputs))


@pytest.mark.each_device
def test_the_cipher():
    zeros = np.zeros(4, "uint32")
    known = [0x9C6CA96A, 0xE17EAE66, 0xFC10ECD4, 0x5256A7D8]  # Random123's answer for zeros
    assert value(dsl.threefry4x32(zeros, zeros)).tolist() == known == threefry([0] * 4, [0] * 4)
    key = 2**63 + 5
    blocks = dsl.threefry4x32(dsl.bits(key), dsl.range_of_shape(input=[2], output=[3]))
    expected = np.reshape([threefry(block(key), block(j)) for j in range(6)], (3, 2, 4))
    assert value(blocks).tolist() == expected.transpose(0, 2, 1).tolist()
    assert (
        value(dsl.uint4x32_to_uniform1(blocks)).tolist()
        == ((expected[..., 0] >> 8) / 2**24).tolist()
    )


@pytest.mark.each_device
def test_the_streams():
    seed = 2**40 + 3
    key = threefry(block(seed), block(0))
    assert value(dsl.uniform(output=[10]), seed).tolist() == fractions(key, 10, 4)
    assert value(dsl.uniform1(output=[10]), seed).tolist() == fractions(key, 10, 1)
    key = threefry(threefry(block(seed), block(1)), block(7))  # the counter is the term before it
    assert value(dsl.uniform_at(STEP, output=[10]), seed, step=7).tolist() == fractions(key, 10, 4)
    assert value(dsl.uniform_at1(7.0, output=[10]), seed).tolist() == fractions(key, 10, 1)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 5), (4, 4)])
def test_the_pieces_make_the_whole(dtype, shape):
    zeros = dsl.rebatch(np.zeros(shape, dtype)) if shape else dsl.wrap(np.zeros((), dtype))
    key = dsl.threefry4x32(dsl.bits(5), dsl.bits(0))
    for whole, piece in [
        (dsl.uniform, dsl.uint4x32_to_uniform),
        (dsl.uniform1, dsl.uint4x32_to_uniform1),
    ]:
        made = value(piece(dsl.threefry4x32(key, dsl.offsets())) + zeros)
        assert (made.shape, made.dtype) == (shape, dtype)
        assert made.tolist() == value(whole() + zeros, 5).tolist()


def test_known_blocks_fix_the_number_of_fractions():
    blocks = dsl.threefry4x32(dsl.bits(1), dsl.range(3))
    assert value(dsl.uint4x32_to_uniform(blocks)).tolist() == fractions(block(1), 12, 4)
    assert value(dsl.uint4x32_to_uniform(blocks, dtype="float64")).shape == (6,)
    assert value(dsl.uint4x32_to_uniform(dsl.threefry4x32(1, 2))).shape == (4,)
    with pytest.raises(ValueError, match="13 fractions"):
        dsl.build(dsl.uint4x32_to_uniform(blocks, output=[13]))


def test_each_term_has_its_own_number():
    term = dsl.embed_self_id() + 100 * dsl.embed_self_id()
    assert value(term) == 0 + 100 * 2
    assert value(dsl.threefry4x32(9, dsl.embed_self_id())).tolist() == threefry(block(9), block(1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("site", "law"),
    [
        (dsl.uniform, "uniform"),
        (dsl.uniform1, "uniform"),
        (dsl.normal, "norm"),
        (dsl.normal1, "norm"),
        (lambda: dsl.uniform_at(3), "uniform"),
        (lambda: dsl.uniform_at1(3), "uniform"),
        (lambda: dsl.normal_at(3), "norm"),
        (lambda: dsl.normal_at1(3), "norm"),
    ],
)
def test_sites_repeat_and_are_independent(site, law, dtype):
    first = dsl.wrap(np.array([[1, 0]] * 2000, dtype), batch=[2000])
    program = dsl.build(dsl.where(first, site(), site()) + 0 * first)
    x = read(program())
    assert x.dtype == dtype and (x == read(program())).all()
    assert stats.kstest(x.ravel(), law).pvalue > 1e-3
    same = dsl.build(dsl.eq(site() + 0 * first, site()))
    assert read(same()).mean() < 0.01


@pytest.mark.parametrize("at", [dsl.uniform_at, dsl.uniform_at1, dsl.normal_at, dsl.normal_at1])
def test_a_counter_makes_draws_fresh(at):
    program = dsl.build(at(dsl.embed_symbol(STEP) / 2, output=[8]))
    draws = [tuple(program(step=step).tolist()) for step in (0, 1, 2, -1, 1)]
    assert len(set(draws)) == 4 and draws[1] == draws[4]
