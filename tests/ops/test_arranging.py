"""Joining, repeating, padding, taking, closeness and complex views."""

import numpy as np
import pytest
from cases.arranging import CASES
from devices import some
from support import LAYOUTS, assert_close, assert_same, make, sample, special_values

import tensorx as tx

pytestmark = pytest.mark.each_device


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_dtype_and_layout(case):
    for dtype in some(case.takes, 2):
        array = sample("int8", (2, 3, 4), (0, 3)) - (0 if dtype[0] in "ub" else 1)
        array = (array + 1j * array[::-1] if dtype[0] == "c" else array).astype(dtype)
        expected = case.expected(array)
        for layout in LAYOUTS:
            result = case.result(make(array, layout))
            pairs = (
                zip(result, expected, strict=True)
                if isinstance(result, tuple)
                else [(result, expected)]
            )
            for got, wanted in pairs:
                assert_same(got, wanted, signed_zeros=False)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, r"^concat: .*\(2, 3\).*\(3, 2\)", lambda x: tx.concat([x, x.T])),
        (ValueError, "^stack: .*at least one", lambda x: tx.stack([])),
        (ValueError, r"^split: .*\[1, 2\]", lambda x: x.split([1, 2])),
        (ValueError, "^repeat: .*-1", lambda x: x.repeat([1, -1], axis=0)),
        (ValueError, "^repeat: .*too large", lambda x: x.repeat([2**62, 2**62], axis=0)),
        (ValueError, "^pad: .*'mirror'", lambda x: tx.pad(x, 1, "mirror")),
        (IndexError, "^take: 3 is out of range for axis 1 of size 3", lambda x: x.take([3], 1)),
        (TypeError, "^take: .*float32", lambda x: x.take([1.0])),
        (ValueError, r"^gather: .*\(3, 1\)", lambda x: x.gather(1, [[0], [0], [0]])),
        (TypeError, "^masked_fill: .*float32", lambda x: x.masked_fill(x, 0)),
        (ValueError, "^view_as_complex: .*not 2", lambda x: x.view_as_complex()),
        (ValueError, "^view: .*not contiguous", lambda x: x.T.view(tx.float64)),
    ],
)
def test_refusals(error, message, call):
    with pytest.raises(error, match=message):
        call(tx.ones((2, 3)))


def test_pieces_promote_together():
    pieces = [np.int8([-1]), np.uint64([2]), np.float32([0.5])]
    assert_same(tx.concat([make(each) for each in pieces]), np.float32([-1, 2, 0.5]))


def test_lists_keep_the_precision_of_a_tensor_and_arrays_may_give_sizes():
    assert tx.diff(make([0.1]), prepend=[0.1]).tolist() == [0]
    assert tx.roll(make([[1, 2, 3]]), np.array([5, 1]), (0, 1)).tolist() == [[3, 1, 2]]
    assert [len(piece) for piece in tx.ones(5).split(tx.tensor([2, 3]))] == [2, 3]
    with pytest.raises(TypeError, match=r"^topk: "):
        tx.ones(5).topk(tx.tensor([1]))


def test_triangles_in_place():
    array = sample("float32", (2, 3, 4))
    x = make(array)
    assert x.triu_(1) is x
    assert_same(x, np.triu(array, 1))
    assert_same(make(array).tril_(), np.tril(array))


def test_fma_rounds_once():
    x = make(np.float32([1 + 2**-12]))
    assert tx.fma(x, x, -1).item() == 2**-11 + 2**-24


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("equal_nan", [False, True])
def test_isclose(dtype, equal_nan):
    a = np.concatenate([special_values(dtype), np.array([1.05, 1.2], dtype)])
    expected = np.isclose(a[:, None], a, 0.1, 0.01, equal_nan)
    assert_same(tx.isclose(make(a)[:, None], make(a), 0.1, 0.01, equal_nan), expected)
    assert tx.allclose(make(a), make(a), equal_nan=equal_nan) is equal_nan


def test_integers_are_close_by_value():
    assert tx.isclose(make(np.uint8([0, 255])), make(np.uint8([255, 254])), atol=1).tolist() == [
        False,
        True,
    ]


def test_complex_views_share_memory():
    x = make(np.float32([[1, 2], [3, 4]]))
    z = tx.view_as_complex(x)
    tx.view_as_real(z)[0, 1] = 9
    assert_same(z, np.complex64([1 + 9j, 3 + 4j]))
    assert_same(x.view(tx.uint8), np.float32([[1, 9], [3, 4]]).view("uint8"))


def test_polar():
    size, angle = sample("float64", (3, 1), (0, 9)), sample("float64", 5)
    assert_close(tx.polar(make(size), make(angle)), size * np.exp(1j * angle), "complex128", 4)


def test_the_namespace_describes_itself(device):
    x = tx.ones(2)
    assert x.__array_namespace__(api_version=tx.__array_api_version__) is tx
    with pytest.raises(ValueError, match=r"2020\.10"):
        x.__array_namespace__(api_version="2020.10")
    info = tx.__array_namespace_info__()
    assert info.default_device() == x.device
    assert list(info.dtypes(kind="real floating")) == ["float32", "float64"]
    assert x.to_device("cpu").device == "cpu"
