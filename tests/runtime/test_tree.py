"""Trees, and their use by gradients, optimizers and files."""

import dataclasses
from collections import OrderedDict, defaultdict, namedtuple

import numpy as np
import pytest

import tensorx as tx
from tensorx import tree

Pair = namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Layer:
    weight: object
    bias: object = None
    name: str = dataclasses.field(default="layer", metadata={"static": True})


@dataclasses.dataclass
class Box:
    size: object
    label: str


class Row:
    def __init__(self, *items):
        self.items = items

    def __eq__(self, other):
        return self.items == other.items


tree.register(Box, lambda x: ({"size": x.size}, x.label), lambda label, x: Box(x["size"], label))
tree.register(Row, lambda x: (x.items, None), lambda _, items: Row(*items))


def example(f):
    return {
        "z": [f(0), (f(1), None), Pair(f(2), {})],
        "a": OrderedDict(layer=Layer(f(3), name="first"), box=Box(f(4), "big")),
        5: defaultdict(list, row=Row(f(5), f(6))),
    }


def test_flatten_and_unflatten():
    values, structure = tree.flatten(example(int))
    assert values == tree.leaves(example(int)) == list(range(7))
    rebuilt = tree.unflatten(structure, map(str, values))
    assert rebuilt == example(str) and rebuilt[5]["absent"] == []
    assert [type(x) for x in (rebuilt["a"], rebuilt["z"][2])] == [OrderedDict, Pair]
    assert {structure: 1}[tree.flatten(example(str))[1]] and structure != tree.flatten(values)[1]
    assert tree.leaves(example(int)["z"], lambda x: isinstance(x, tuple)) == example(int)["z"]
    with pytest.raises(ValueError, match="expected 7 leaves, not 1"):
        tree.unflatten(structure, [0])


def test_map_matches_dicts_by_key():
    assert tree.map(lambda a, b: f"{a}{b}", example(int), example(int)) == example(
        lambda i: f"{i}{i}"
    )
    assert tree.map(max, {"a": 1, "b": 5}, {"b": 2, "a": 3}) == {"a": 3, "b": 5}


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({"a": [1, 2]}, {"a": [1]}, "at 'a' only one tree has 1"),
        ({"a": 1}, {"a": 1, "b": 2}, "at the root only one tree has 'b'"),
        ([[None]], [[1]], "at '0.0' one tree has NoneType and another int"),
        (Box(1, "big"), Box(1, "small"), "static data differ"),
    ],
)
def test_trees_that_differ_are_named(first, second, words):
    with pytest.raises(ValueError, match=words):
        tree.map(max, first, second)


def test_refusals():
    endless = []
    endless.append(endless)
    for call in (tree.leaves, tree.flatten, lambda x: tree.map(id, x)):
        with pytest.raises(ValueError, match="holds itself"):
            call(endless)
    with pytest.raises(ValueError, match="Box is registered already"):
        tree.register(Box, id, id)


def test_a_dataclass_keeps_its_values_and_other_attributes():
    @dataclasses.dataclass
    class Scaled:
        x: object
        factor: dataclasses.InitVar[float]

        def __post_init__(self, factor):
            self.x, self.square, self.training = self.x * factor, self.x**2, False

    given = Scaled(tx.tensor(3.0), 2)
    (value, aux), found = tx.value_and_grad(lambda s: (s.x * s.square, given), has_aux=True)(given)
    assert (value, found.x, found.square, found.training) == (54, 9, 6, False) and aux is given


def test_gradients_of_every_container():
    found = tx.grad(lambda t: sum(x * x for x in tree.leaves(t)))(example(float))
    assert tree.map(float, found) == example(lambda i: 2 * i)


def test_optimizers_name_their_state_by_path():
    model = example(lambda i: tx.tensor([3.0 * (i == 3), 4.0 * (i == 4)], requires_grad=True))
    optimizer = tx.optim.SGD(model, lr=1, momentum=0.5)
    sum((x * x).sum() / 2 for x in tree.leaves(model)).backward()
    assert tx.optim.clip_grad_norm_(model, 10) == 5
    optimizer.step()
    assert not any(x.any() for x in tree.leaves(model))
    assert optimizer.state_dict()["momentum/a.layer.weight"].tolist() == [3, 0]
    with pytest.raises(TypeError, match=r"parameter '0\.bias' is float"):
        tx.optim.SGD([Layer(model["z"][0], 0.5)])


@pytest.mark.parametrize("suffix", ["safetensors", "npz"])
def test_a_file_gives_the_tree_back(suffix, tmp_path):
    def state(n):
        tied = tx.full((2, 3), n + 0.5).with_names("row", "column").requires_grad_()
        return {
            "layers": [Layer(tied, tx.full(2, n)), Layer(tied)],
            "vectors": [tx.full(1, n), tx.full(2, n)],
            "gates": [tx.tensor(n + 0.5, requires_grad=True)],
            "unlike": Pair(tx.tensor(n), tx.tensor(0.5)),
            "ragged": (np.full((2, 2), n), np.full(2, n)),
            "step": n,
            "done": n > 0,
            "losses": [0.1] * n,
            "sizes": Pair(n, 0.25),
            "arrays": {7: np.full(2, n, "int8"), "rows": [np.full(2, n), np.full(2, n)]},
        }

    path = tmp_path / f"state.{suffix}"
    tx.save(path, state(3))
    assert {"layers.1.weight", "vectors.0", "losses", "arrays.7"} < set(tx.load(path))
    loaded = tx.load(path, like=state(0))
    assert repr(loaded) == repr(state(3))
    weight = loaded["layers"][0].weight
    assert weight is loaded["layers"][1].weight and weight.requires_grad
    assert tx.load(path, like={"step": 0}) == {"step": 3}
    with pytest.raises(ValueError, match=r"'vectors\.0' has the shape \(1,\), not \(4,\)"):
        tx.load(path, like={"vectors": [tx.zeros(4)]})
    with pytest.raises(KeyError, match="did you mean 'step'"):
        tx.load(path, like={"steps": 0})


def test_what_a_file_cannot_hold_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"two parts of the tree have the name 'a\.b'"):
        tx.save(tmp_path / "x.npz", {"a.b": 1, "a": {"b": 2}})
    with pytest.raises(TypeError, match=r"'a\.b'"):
        tx.save(tmp_path / "x.npz", {"a": {"b": "text"}})
    assert not list(tmp_path.iterdir())


@pytest.mark.cuda
def test_loaded_tensors_go_where_the_trees_are(tmp_path):
    state = [tx.ones(2), tx.ones(2, device="cpu")]
    tx.save(tmp_path / "x.npz", state)
    assert [x.device for x in tx.load(tmp_path / "x.npz", like=state)] == ["cuda", "cpu"]
    assert tx.load(tmp_path / "x.npz", like=state, device="cpu")[0].device == "cpu"
