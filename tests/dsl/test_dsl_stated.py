"""Labels and stated rows on operations."""

import numpy as np
import pytest

import tensorx as tx
from tensorx import dsl

UNARY = "neg logical_not relu sat01 exp log log2 sin cos sqrt recip recip_sqrt tanh stop_gradient"
BINARY = "add sub pointmul pointdiv pointpow lt eq ne"
SAME = "b|o => b|o"
OPERATIONS = {
    **{name: lambda f, a, **given: f(a, **given) for name in UNARY.split()},
    **{name: lambda f, a, **given: f(a, 2, **given) for name in BINARY.split()},
    **{name: lambda f, a, **given: f(a, 2, a, **given) for name in ("fma", "where")},
    **{n: lambda f, a, **given: f(SAME, a, **given) for n in ("einsum", "einsum1", "einmax1")},
    **{
        n: lambda f, a, **given: f(f"b|o; {SAME}", a, a, **given) for n in ("outer_sum", "tropical")
    },
    "matmul": lambda f, a, **given: f(dsl.wrap(np.eye(3), input=[3]), a, **given),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_stated_row_is_checked_and_changes_no_value(name):
    def made(**given):
        a = dsl.wrap(np.arange(1.0, 7).reshape(2, 3), batch=[2], output=[3])
        return OPERATIONS[name](getattr(dsl, name), a, **given)

    stated = made(batch=[2], input=[], output=[None], label="mine")
    assert (stated.label, made().label) == ("mine", None)
    assert dsl.build(stated)().tolist() == dsl.build(made())().tolist()
    for wrong in ({"output": [4]}, {"batch": []}, {"input": [1]}, {"output": [1, 3]}):
        with pytest.raises(ValueError, match=f"{name} 'mine'"):
            dsl.build(made(label="mine", **wrong))
    with pytest.raises(TypeError, match=f"^{name}: unexpected keyword argument 'dtype'"):
        made(dtype="float32")


def test_slices_and_blocks():
    a = dsl.wrap(np.ones((4, 2, 3)), batch=[4, 2])
    part = dsl.slice(dsl.symbol("i"), a, batch=[2], label="part")
    assert dsl.build(part)(i=1).shape == (2, 3)
    with pytest.raises(ValueError, match="threefry4x32 'blocks'"):
        dsl.build(dsl.threefry4x32(1, 2, output=[5], label="blocks"))


@pytest.mark.parametrize(
    "layer",
    [
        lambda w, x, b: dsl.matmul(w, x, output=[5]) + b,
        lambda w, x, b: dsl.add(w @ x, b, output=[5]),
        lambda w, x, b: dsl.relu(w @ x + b, output=[5]),
        lambda w, x, b: dsl.einsum("i->o; n|i => n|o", w, x, output=[5]) + b,
    ],
)
def test_a_stated_row_gives_a_hidden_width(layer):
    x, y = dsl.term(label="x", batch=[2], output=[3]), dsl.term(label="y", batch=[2], output=[4])
    program = dsl.build(dsl.param("v") @ layer(dsl.param("w"), x, dsl.param("b")) - y)
    shapes = {name: p.shape for name, p in program.parameters.items()}
    assert shapes == {"w": (5, 3), "b": (5,), "v": (4, 5)}


def test_dims_and_tags_in_a_stated_row():
    width, a = dsl.Dim(), dsl.wrap(np.ones(3), output=[("feature", 3)])
    assert dsl.build(dsl.exp(a * 0, output=[width]) * dsl.embed_dim(width))().tolist() == [3] * 3
    elsewhere = dsl.Dim()
    dsl.einsum1("i => i", a, capture={"i": elsewhere})
    assert dsl.build(dsl.neg(dsl.offsets(), output=[elsewhere]))().tolist() == [0, -1, -2]
    with pytest.raises(ValueError, match="'class'"):
        dsl.build(dsl.neg(a, output=[("class", 3)]))


def test_a_label_is_no_input_and_may_repeat():
    x = dsl.term(label="x", output=[2])
    program = dsl.build(dsl.neg(dsl.neg(x, label="x"), label="x"))
    assert program(x=tx.ones(2)).tolist() == [1, 1]


def test_an_omitted_ellipsis_is_summed():
    array = np.arange(30.0).reshape(2, 3, 5)
    assert dsl.build(dsl.einsum("b...->b", array))().tolist() == array.sum((1, 2)).tolist()
