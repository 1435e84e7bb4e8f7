"""Shape inference in tensorx.dsl, and what it says when it fails."""

import gc
import re
import weakref

import numpy as np
import pytest

from tensorx import dsl
from tensorx.dsl import _ranks as ranks
from tensorx.dsl import _sizes as sizes


def data(label=None, **rows):
    return dsl.range_of_shape(label=label, **rows)


def total(*terms):
    return sum(dsl.einsum1("...|...->... =>", term) for term in terms)


def shapes(root, *terms):
    program = dsl.build(root)
    return [str(program.shape_of(term)) for term in terms]


def refused(root, *parts, error=ValueError):
    with pytest.raises(error, match=r"^build: ") as caught:
        dsl.build(root)
    message = re.sub(r" \(test_dsl_shapes.py:\d+\)", "", str(caught.value))
    assert [part for part in parts if part not in message] == [], message


def test_a_layer():
    x = dsl.wrap(np.zeros((32, 28, 28)), batch=[32], output=[28, 28])
    w = dsl.param("w")
    hidden = dsl.relu(w @ x + dsl.param("b", output=[128]))
    program = dsl.build(hidden)
    assert (program.parameters["w"].shape, program().shape) == ((128, 28, 28), (32, 128))
    assert (str(program.shape_of(hidden)), str(program.shape_of(w))) == ("32|128", "28,28->128")
    shape = program.shape_of(w)
    assert (shape.batch, shape.input, shape.output) == ((), (28, 28), (128,))
    assert isinstance(program, dsl.Program) and isinstance(hidden, dsl.Term)


def test_sizes_come_back_from_the_labels_through_every_layer():
    x = dsl.term(label="x", batch=[8])
    first, second = dsl.param("first", input=[5]), dsl.param("second", square=True)
    error = dsl.tanh(second @ (2 * (first @ x))) - data(batch=[8], output=[2, 3])
    assert shapes(error, x, first, second) == ["8|5", "5->2,3", "2,3->2,3"]


def test_each_row_broadcasts_from_the_right():
    both = data(batch=[2, 1], input=[5], output=[3]) + data(batch=[4], input=[6, 1], output=[7, 1])
    assert shapes(both, both) == ["2,4|6,5->7,3"]


@pytest.mark.parametrize(
    ("uses", "expected"),
    [
        ([], ""),
        ([{"output": [5, 3]}], "5,3"),
        ([{"batch": [4], "input": [2], "output": [3]}], "4|2->3"),
        ([{"output": [5, 3]}, {"output": [3]}], "3"),
        ([{"output": [5, 3]}, {"output": [4, 3]}], "1,3"),
        ([{"output": [5, 3]}, {}], "5,3"),
        ([{"output": [1, 3]}], "1,3"),
        ([{"output": [1]}, {"output": [3]}], "3"),
    ],
)
def test_a_leaf_takes_the_largest_shape_that_its_uses_allow(uses, expected):
    leaf = dsl.offsets()
    for ordered in (uses, uses[::-1]):
        root = total(leaf, *(dsl.exp(leaf) * data(**rows) for rows in ordered))
        assert shapes(root, leaf) == [expected]


def test_an_outer_use_reaches_through_inner_ones():
    a, b = dsl.offsets(), dsl.offsets()
    assert shapes((a + data(output=[3])) * b + data(output=[5, 3]), a, b) == ["5,3", "5,3"]


def test_one_choice_leads_to_the_next():
    a, b, c = dsl.offsets(), dsl.offsets(), dsl.offsets()
    root = total(a + data(output=[3]), dsl.einsum1("t => 2*t", a) + b, b * c)
    assert shapes(root, a, b, c) == ["3", "6", "6"]


def test_a_rank_that_only_a_spec_gives_does_not_limit_a_leaf():
    leaf, other = dsl.offsets(), dsl.offsets()
    root = total(dsl.einsum1("...c => c", leaf + other), leaf + data(output=[5, 3]))
    assert shapes(root, leaf, other) == ["5,3", "5,3"]


def test_rows_that_depend_on_themselves():
    w, start = dsl.param("w"), dsl.offsets()
    state = start
    for _ in range(3):
        state = state + w @ state
    assert shapes(state - data(batch=[4], output=[3]), w, start) == ["3->3", "4|3"]


def test_a_parameter_has_no_axes_where_nothing_is_said():
    w, scale = dsl.param("w"), dsl.param("scale")
    assert shapes(scale * (w @ data(batch=[4], output=[5])), w, scale) == ["5->", ""]


@pytest.mark.parametrize(
    ("spec", "operands", "result"),
    [
        ("2*t<+k; k => t", ["7", "3"], "3"),
        ("3*t<+2*k; k => t", ["14", "3"], "4"),
        ("pq;qr=>pr", ["2,3", "3,5"], "2,5"),
        ("f->g; n|f => n|g", ["3->4", "8|3"], "8|4"),
        ("a...z => z...a", ["2,3,4,5"], "5,3,4,2"),
        ("..v..|c => c->..v..", ["2,3|4"], "4->2,3"),
        ("3*t+1 => t", ["9"], "3"),
        ("t => 2*t", ["3"], "6"),
        ("k => kk", ["3"], "3,3"),
        ("t,k => 2*t<+k,k", ["3,2"], "6,2"),
        ("n|2*y<+u,2*x<+v,c; u,v,c->m => n|y,x,m", ["8|9,9,3", "3,3,3->16"], "8|4,4,16"),
    ],
)
def test_any_one_side_of_a_spec_follows_from_the_others(spec, operands, result):
    def stated(text):
        batch, _, rest = text.rpartition("|")
        inputs, _, output = rest.rpartition("->")
        rows = {"batch": batch, "input": inputs, "output": output}
        return data(**{name: [int(n) for n in row.split(",") if n] for name, row in rows.items()})

    for unknown in range(len(operands) + 1):
        terms = [dsl.offsets() if i == unknown else stated(s) for i, s in enumerate(operands)]
        product = dsl.einsum(spec, *terms)
        root = product + stated(result) if unknown < len(operands) else product
        assert shapes(root, *terms, product) == [*operands, result]


def test_padded_windows_and_positions():
    x = dsl.offsets()
    y = dsl.einsum("2*t=+k; k => t, 0", x, data(output=[5]))
    assert shapes(y * data(output=[4, 7]), x, y) == ["8", "4,1"]
    refused(dsl.einsum1("3 =>", data(output=[3])), "is 3", "position 3")


def test_numpys_notation_sees_the_stored_axes():
    w = dsl.param("w", output=[None, 4])
    y = dsl.einsum("...i,ij->...j", data(batch=[2], output=[3, 5]), w)
    assert shapes(y, w, y) == ["5,4", "2,3,4"]
    y = dsl.einsum("ij,ij", data(output=[1, 3]), data(input=[3], output=[2]))
    assert dsl.build(y)().item() == np.sum(np.arange(3) * np.arange(6).reshape(2, 3))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ({}, "2,3,4"),
        ({"batch": [2]}, "2|3,4"),
        ({"output": [3, 4]}, "2|3,4"),
        ({"input": 4}, "4->2,3"),
        ({"batch": [None], "output": [None]}, "2|4->3"),
    ],
)
def test_an_array_is_split_into_rows(rows, expected):
    x = dsl.wrap(np.zeros((2, 3, 4)), **rows)
    assert shapes(x, x) == [expected]


def test_products_split_an_array_and_broadcasts_do_not():
    w, v, x, b = (dsl.wrap(np.zeros(shape)) for shape in [(2, 3), (3, 4, 5), (4, 5), (2,)])
    assert shapes(w @ (v @ x + b @ data(output=[2])), w, v, x) == ["3->2", "4,5->3", "4,5"]
    bias = dsl.wrap(np.zeros(3))
    assert shapes(data(batch=[3], output=[3]) + bias, bias) == ["3"]


@pytest.mark.parametrize(
    ("count", "rows", "use", "expected"),
    [
        (12, {}, {}, "12"),
        (1, {}, {}, "1"),
        (0, {}, {}, "0"),
        (12, {"output": [3]}, {}, "4|3"),
        (12, {"output": [12]}, {}, "12"),
        (12, {"output": [2, None], "batch": [2]}, {}, "2|2,3"),
        (12, {"batch": [], "output": [3]}, {}, "4->3"),
        (9, {"square": True}, {}, "3->3"),
        (12, {}, {"batch": [4], "output": [3]}, "4|3"),
        (12, {}, {"output": [2, 3]}, "2|2,3"),
        (3, {}, {"batch": [4], "output": [3]}, "3"),
        (3, {}, {"output": [4, 3]}, "3"),
    ],
)
def test_a_count_of_elements(count, rows, use, expected):
    x = dsl.reshape(np.arange(count), **rows)
    assert shapes(x + data(**use), x) == [expected]
    assert shapes(x * dsl.uniform() + data(**use), x) == [expected]


def test_a_count_meets_products_and_slices():
    w = dsl.reshape_param("w", np.zeros(12))
    assert shapes(w @ data(batch=[7], output=[4]), w) == ["4->3"]
    x = dsl.reshape(np.zeros(6))
    assert shapes(dsl.einsum("...|i; ...|i => ...|", x, x), x) == ["6"]
    x = dsl.rebatch(np.zeros((40, 3)))
    batch = dsl.slice(dsl.symbol("step"), x)
    assert shapes(x, x) + shapes(batch, batch) == ["40|3", "3"]
    assert shapes(batch - data(batch=[10], output=[3]), x) == ["4,10|3"]
    x = dsl.rebatch(np.zeros((1, 3)))
    assert shapes(x, x) == ["1|3"]


def test_dims_tie_sizes_together():
    width, row = dsl.Dim(), dsl.Dim()
    x = dsl.einsum1("..b..|c => ..b..|c", data(batch=[2, 3], output=[5]), capture={"c": width})
    a, b = dsl.offsets(output=[width, 2]), dsl.offsets()
    root = total(
        a,
        dsl.einsum1("...|c => c", x, capture={"...": row}),
        dsl.einsum1("..v.. =>", b, capture={"v": row}),
    )
    assert shapes(root, a, b) == ["5,2", "2,3"]
    assert dsl.build(dsl.embed_dim(width) * 100 + dsl.embed_dim(row))().item() == 506
    assert shapes(dsl.einsum1("i =>", b, capture={"i": dsl.Dim(7)}), b) == ["7"]
    assert shapes(dsl.einsum1("... =>", b, capture={"...": dsl.Dim(7)}), b) == ["7"]
    assert shapes(dsl.einsum1("..v..i =>", b, sizes={"..v..": (2, 3), "i": 4}), b) == ["2,3,4"]
    refused(dsl.embed_dim(dsl.Dim()), "nothing fixes", "Dim()")


def test_tags_agree_wherever_sizes_must():
    rgb, xyz = (data(name, output=[(name, 3)]) for name in ("rgb", "xyz"))
    assert shapes(rgb * data(output=[3]) + rgb, rgb) == ["3"]
    assert shapes(rgb * data(output=[("grey", 1)]), rgb) == ["3"]
    assert shapes(dsl.einsum("i;j=>ij", rgb, xyz), rgb) == ["3"]
    w, free = dsl.param("w"), dsl.offsets()
    for root in (
        rgb + xyz,
        dsl.exp(rgb + data(output=[3])) + xyz,
        dsl.einsum("i;i=>", rgb, xyz),
        w @ rgb + w @ xyz,
        total(free + rgb, free + xyz),
    ):
        refused(root, "'rgb'", "'xyz'", "tags")


def test_a_conflict_names_the_label_both_sizes_and_their_origins():
    a, b = data("a", output=[2, 5]), data("b", output=[6])
    refused(
        dsl.einsum("ij;j=>i", dsl.exp(a + 1), b),
        "the label 'j'",
        "is 5, from axis 1 of the output row of range_of_shape 'a'",
        "axis 0 of the output row of range_of_shape 'b' is 6",
    )
    with pytest.raises(ValueError, match=r"'b' \(test_dsl_shapes.py:\d+\)"):
        dsl.build(a + b)


def test_a_conflict_names_the_parameter():
    w, x, y = dsl.param("w"), data("x", output=[5]), data("y", output=[6])
    refused(w @ x + w @ y, "input row of parameter 'w' is 5", "'x'", "'y' is 6")
    refused(w @ x + dsl.param("b", output=[4]) - y, "is 4", "parameter 'b'", "'y' is 6")
    refused(w @ x + w @ data("z", output=[5, 6]), "parameter 'w' has 1 axis", "'x'", "2", "'z'")
    refused(dsl.param("s", square=True, output=[4]) @ x, "parameter 's' is 4", "'x' is 5")


def test_other_conflicts():
    x = data("x", output=[8])
    refused(dsl.einsum("2*t<+k; k => t", x, data("kernel", output=[3])), "'t'", "is 8", "is 3")
    refused(dsl.einsum("t<+k; k => t", x, data(output=[9])), "'t'", "is 0", "room for a window")
    refused(dsl.einsum1("3*t => t", x), "no size of the label 't' fits '3*t'", "'x'")
    refused(dsl.einsum1("ij => i", x), "has 1 axis", "at least 2")
    refused(dsl.einsum1("i => i", data(batch=[2], output=[3])), "batch row", "can have none")
    refused(dsl.einsum1("i => i", x, sizes={"i": 7}), "is 8", "sizes=", "is 7")
    refused(dsl.wrap(np.zeros((2, 3)), batch=[2], output=[4]), "is 4", "(2, 3)", "is 3")
    refused(dsl.wrap(np.zeros((2, 3)), batch=[2], output=[3, 1]), "2 axes in the shape (2, 3)")
    refused(dsl.wrap(np.zeros((2, 2, 2)), batch=[], square=True), "cannot share the 3 axes")
    refused(dsl.reshape(np.zeros(10), output=[3]), "(?, 3)", "element count 10")
    refused(dsl.reshape(np.zeros(8), square=True), "element count 8")
    refused(dsl.slice(dsl.symbol("i"), x), "slice", "batch row", "no axes")
    refused(dsl.uniform_at(x), "uniform_at", "(8)", "count 1")
    free = dsl.offsets()
    refused(dsl.einsum("...; ...i =>", free, free), "longer than itself")
    forced = dsl.einsum1("2*t =>", free)
    refused(total(forced, free + x, free + data("y", output=[6])), "is 1", "to 8", "to 6", "'y'")


def test_an_unfixed_size_names_the_parameter():
    x = data(batch=[4], output=[5])
    refused(dsl.einsum("b|i; i->o => b|o", x, dsl.param("w")), "nothing fixes", "'w'", "'o'")
    refused(dsl.einsum("b|t=+k; k => b|t", x, dsl.param("kernel")), "parameter 'kernel'")
    hidden = dsl.relu(dsl.param("w") @ x + dsl.param("b"))
    refused(dsl.param("v") @ hidden - x, "input row of parameter 'v'", "'w'", "'b'")
    logits = dsl.param("w") @ x
    refused(logits - dsl.einmax1("b|c => b|0", logits), "output row of parameter 'w'")
    refused(dsl.einsum1("b|i => b|ij", x), "nothing fixes")


def test_limits():
    x = data(output=[1])
    for _ in range(40):
        x = dsl.einsum1("... => ...0", x)
    refused(x, "32")
    refused(data(batch=[1] * 20, output=[1] * 20), "32")
    x = data(output=[1])
    for _ in range(100):
        x = dsl.einsum1("t => 2*t", x)
    refused(x, str(2**63), error=OverflowError)


def test_a_long_chain_builds_runs_and_is_freed():
    x = first = dsl.wrap(np.ones(2), requires_grad=True)
    for _ in range(10_000):
        x = -(x + 1)
    program, watched = dsl.build(x), weakref.ref(first)
    result = program()
    result.sum().backward()
    assert result.tolist() == program.tensor_of(first).grad.tolist() == [1, 1]
    del x, first, program, result
    gc.collect()
    assert watched() is None


def dominoes(count):
    """Each leaf can be decided only once the one before it has been."""
    leaves = [data(output=[3]), *(dsl.offsets() for _ in range(count))]
    return total(*map(dsl.add, leaves, leaves[1:]))


def ladder(count):
    x = dsl.offsets()
    for _ in range(count):
        x = dsl.sin(x) + (x * dsl.offsets())
    return x + data(batch=[2], output=[3])


def recurrence(count):
    w, state, x = dsl.param("w"), dsl.offsets(), data(batch=[2], output=[3])
    for _ in range(count):
        state = dsl.tanh(w @ state + x)
    return state


@pytest.mark.parametrize("graph", [dominoes, ladder, recurrence])
def test_the_solver_does_a_bounded_amount_of_work_for_each_term(graph, monkeypatch):
    work = []
    for solver in (ranks.RankBounds, sizes.SizePropagator):

        def counted(self, root, wake=solver._wake):
            work[-1] += 1 + len(root.watchers or ())
            wake(self, root)

        monkeypatch.setattr(solver, "_wake", counted)
    for count in (40, 400):
        work.append(0)
        dsl.build(graph(count))
    assert 0 < work[1] < 11 * work[0]
