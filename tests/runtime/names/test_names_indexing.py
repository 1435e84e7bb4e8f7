"""Names through indexing and reshaping. All sizes differ, so a size tells which axis it is."""

import random

import numpy as np
import pytest
from support import assert_same, make, read

import tensorx as tx

SHAPE = (5, 6, 7, 8)
NAMES = {size: f"n{size}" for size in (2, 3, *SHAPE)}
VALUES = np.arange(np.prod(SHAPE), dtype="float32").reshape(SHAPE)


def named(array):
    return make(array).with_names([NAMES.get(size) for size in np.shape(array)])


def random_key(rng):
    """Axes of indices have the size 2 or 3, and new ones 1. A mask picks 3 elements."""
    key, axis = [], 0
    while axis < len(SHAPE) and rng.random() < 0.9:
        kind = rng.choice(["all", "all", "back", "int", "0-d", "new", "vector", "matrix", "mask"])
        if kind == "mask":
            mask = np.zeros(SHAPE[axis : axis + rng.randint(1, 2)], bool)
            mask.flat[rng.sample(range(mask.size), 3)] = True
            key.append(mask)
            axis += mask.ndim
            continue
        indices = np.array([rng.randint(-5, 4) for _ in range(6)])
        choices = {"all": slice(None), "back": slice(None, None, -1), "int": 2, "new": None}
        choices |= {"0-d": np.array(1), "vector": indices[:3], "matrix": indices.reshape(2, 3)}
        key.append(choices[kind])
        axis += kind != "new"
    if not any(getattr(item, "dtype", None) == np.bool_ for item in key) and rng.random() < 0.5:
        key.insert(rng.randint(0, len(key)), ...)
    return tuple(key)


def with_named_indices(key):
    return tuple(named(item) if isinstance(item, np.ndarray) else item for item in key)


def expected_names(key, shape):
    """The axis of size 3 is named by an index; or else by the one axis that a lone mask uses."""
    arrays = [item for item in key if np.ndim(item)]
    if any(item.dtype != bool for item in arrays):
        return tuple(map(NAMES.get, shape))
    lone = len(arrays) == 1 and arrays[0].ndim == 1
    return tuple(map((NAMES | {3: NAMES[arrays[0].size] if lone else None}).get, shape))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.each_device(share=0.05)
def test_reading_and_writing(seed, device):
    rng = random.Random(seed)
    for _ in range(40 if device == "cpu" else 3):
        key, x, written = random_key(rng), named(VALUES), VALUES.copy()
        part = x[with_named_indices(key)]
        assert_same(part, VALUES[key])
        assert part.names == expected_names(key, part.shape), key
        written[key] = -VALUES[key]
        assert_same(x.index_put(with_named_indices(key), -part), written)
        for target in (make(VALUES), x):
            names = target.names
            target[with_named_indices(key)] = -part
            assert_same(target, written)
            assert target.names == names
        if any(part.names):
            wrong = part.with_names([name and f"other {name}" for name in part.names])
            with pytest.raises(ValueError, match=r"assignment: the names .* meet"):
                x[with_named_indices(key)] = wrong
            assert_same(x, written)


class Two:
    def __index__(self):
        return 2


@pytest.mark.parametrize(
    ("key", "sizes"),
    [
        ([0, 2], [5, 6, 7, 8]),
        ([], [5, 6, 7, 8]),
        (range(2), [5, 6, 7, 8]),
        ([True, False, True, False, False], [5, 6, 7, 8]),
        ([[0], [1]], [None, None, 6, 7, 8]),
        (([0, 1], [1, 2]), [None, 7, 8]),
        ((0, slice(None), [1, 2]), [7, 6, 8]),
        ((np.int8(1), Two(), slice(2, 2)), [7, 8]),
        (True, [None, 5, 6, 7, 8]),
        ((..., np.False_), [5, 6, 7, 8, None]),
        ((), [5, 6, 7, 8]),
    ],
)
def test_keys_without_names(key, sizes):
    part = named(VALUES)[key]
    assert part.names == tuple(map(NAMES.get, sizes))
    assert_same(part, read(make(VALUES)[key]))


def test_only_the_key_has_names():
    x, index = make(VALUES), named(np.array([4, 0, 1]))
    assert x[:, index].names == (None, "n3", None, None)
    assert x[named(VALUES[:, 0, 0, 0] > 0)].names == ("n5", None, None, None)
    x[:, index] += 1
    x[named(VALUES[:, :, 0, 0] == 0)] = 9
    expected = VALUES.copy()
    expected[:, [4, 0, 1]] += 1
    expected[0, 0] = 9
    assert_same(x, expected)
    assert not any(x.names)


@pytest.mark.parametrize(
    "key", [9, (0,) * 5, (..., ...), 1.5, "n5", [0.5], np.ones(4, bool), (None,) * 70, [[0], []]]
)
@pytest.mark.parametrize("with_index", [False, True])
def test_bad_keys_are_refused_as_without_names(key, with_index):
    def attempts(convert):
        x = convert(VALUES)
        full = (
            (*(key if isinstance(key, tuple) else [key]), convert(np.arange(3)))
            if with_index
            else key
        )
        for attempt in (lambda: x[full], lambda: x.__setitem__(full, convert(VALUES[0, 0, 0]))):
            with pytest.raises((IndexError, TypeError, ValueError)) as caught:
                attempt()
            yield caught.type, str(caught.value)

    assert list(attempts(named)) == list(attempts(make))


def random_step(rng, x):
    name, other = (rng.choice([name for name in x.names if name]) for _ in range(2))
    steps = [
        lambda: x.transpose(name, other),
        lambda: x.permute(rng.sample(range(x.ndim), x.ndim)),
        lambda: tx.moveaxis(x, name, rng.randrange(x.ndim)),
        lambda: x.unsqueeze(rng.choice([name, -1, 0])),
        lambda: x.squeeze(None),
        lambda: x.sum(name),
        lambda: x.unstack(name)[0],
        lambda: x.flatten(*sorted(rng.randrange(x.ndim) for _ in range(2))).squeeze(None),
        lambda: x.reshape(x.shape[0], 1, -1),
        lambda: tx.stack([x, x], rng.choice([name, -1])),
        lambda: x.take([[0, 1]], name),
        lambda: x.align_to(..., name).flip(other),
    ]
    return rng.choice(steps)()


@pytest.mark.parametrize("seed", range(10))
def test_no_name_lands_on_another_axis(seed):
    rng = random.Random(seed)
    for _ in range(30):
        x = named(VALUES)
        for _ in range(4):
            x = random_step(rng, x)
            assert all(name in (None, f"n{n}") for name, n in zip(x.names, x.shape, strict=True))
            if not any(x.names):
                break
