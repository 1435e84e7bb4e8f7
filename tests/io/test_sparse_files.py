"""SciPy's sparse .npz files, against SciPy's own reader."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

import tensorx as tx

FORMATS = ["csr", "csc", "coo", "bsr", "dia"]
DENSE = np.array([[1, 0, 0, 2, 0, 0], [0, 0, 0, 0, 0, 0], [0, 3, 0, 0, 0, 4], [5, 0, 6, 0, 0, 0]])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "matrix.npz"


def assert_loads_as_in_scipy(path, **options):
    expected, found = scipy.sparse.load_npz(path).tocoo(), tx.load(path, **options)
    expected.sum_duplicates()
    order = np.lexsort(expected.coords[::-1])
    assert (type(found), found.shape) == (tx.SparseTensor, expected.shape)
    assert found.indices.tolist() == np.array(expected.coords)[:, order].tolist()
    assert found.values.tolist() == expected.data[order].tolist()
    assert found.dtype.name == expected.dtype.name
    found.values.fill_(1)  # which are never the file's own memory


def members(path, format):
    options = {"blocksize": (2, 3)} if format == "bsr" else {}
    scipy.sparse.save_npz(path, getattr(scipy.sparse, f"{format}_array")(DENSE, **options))
    with np.load(path) as file:
        return dict(file)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format(path, format, kind):
    for array in (DENSE, DENSE.T * 0.5j, DENSE > 1, DENSE * 0, np.zeros((0, 3), "float32")):
        for compressed in (False, True):
            scipy.sparse.save_npz(
                path, getattr(scipy.sparse, f"{format}_{kind}")(array), compressed
            )
            assert_loads_as_in_scipy(path, mmap=not compressed)


@pytest.mark.parametrize(
    "array",
    [
        scipy.sparse.csr_array(([1.0, 2, 4, 0], [2, 0, 2, 1], [0, 3, 4]), (2, 3)),
        scipy.sparse.csc_array(([1.0, 2, 4, 0], [2, 0, 2, 1], [0, 3, 4]), (3, 2)),
        scipy.sparse.coo_array(([1, 2, 4], ([2**40, 0, 2**40], [1, 5, 1])), (2**41, 2**50)),
        scipy.sparse.csc_array(([1, 2], [2**40, 3], [0, 1, 2]), (2**41, 2)),
        scipy.sparse.bsr_array((np.arange(18).reshape(3, 2, 3), [1, 0, 1], [0, 0, 3]), (4, 6)),
        scipy.sparse.dia_array((np.arange(21).reshape(3, 7), [2, -1, 9]), (3, 5)),
        scipy.sparse.dia_array((np.ones((2, 2)), [0, -3]), (4, 5)),
        scipy.sparse.coo_array(DENSE.reshape(2, 3, 4)),
        scipy.sparse.coo_array(DENSE[0]),
        scipy.sparse.csr_array(DENSE[0]),
    ],
    ids=lambda array: f"{array.format}{array.shape}",
)
def test_duplicates_disorder_and_other_shapes(path, array):
    scipy.sparse.save_npz(path, array)
    assert_loads_as_in_scipy(path)


@pytest.mark.parametrize("format", FORMATS)
def test_other_writers(path, format):
    """Old versions wrote the format as text, and other machines have the other byte order."""
    arrays = members(path, format) | {"format": np.array(format)}
    np.savez(path, **{name: x.astype(x.dtype.newbyteorder()) for name, x in arrays.items()})
    assert tx.load(path).to_dense().tolist() == DENSE.tolist()


@pytest.mark.parametrize(
    ("format", "changes", "message"),
    [
        ("csr", {"indices": [0, 3, 1, 6, 0, 2]}, "6 is out of range for axis 1 of size 6"),
        ("csr", {"indices": [0, 3, 1, 2**32, 0, 2]}, "4294967296 is out of range"),
        ("csc", {"indices": [0, -1, 2, 3, 0, 2]}, "-1 is out of range for axis 0"),
        ("csr", {"indices": [0.0] * 6}, "indices must be integers, not float64"),
        ("csr", {"indices": [[0] * 6]}, r"indices has the shape \(1, 6\)"),
        ("csr", {"indptr": [0, 2, 1, 4, 6]}, "indptr must ascend from 0 to at most 6"),
        ("csr", {"indptr": [1, 2, 2, 4, 6]}, "indptr must ascend"),
        ("csr", {"indptr": [0, 2, 2, 4, 7]}, "indptr must ascend"),
        ("csr", {"indptr": [0, 6]}, "indptr has 2 elements, and not 5"),
        ("csr", {"data": [1]}, "6 indices for 1 values"),
        ("csr", {"data": 1}, r"data has the shape \(\)"),
        ("csr", {"data": ["a"] * 6}, "'data' has the dtype '<U1'"),
        ("csr", {"indptr": None}, "lacks 'indptr'"),
        ("csr", {"labels": [1]}, "it has 'labels'; pass keys="),
        ("csr", {"shape": [4, -6]}, "negative size"),
        ("csr", {"shape": [4.0, 6]}, "shape is not a vector of integers"),
        ("csr", {"shape": [4, 6, 1]}, "csr format cannot have the shape"),
        ("csr", {"format": b"lil"}, "format 'lil' is not one of"),
        ("coo", {"row": [0]}, "row and col have different lengths"),
        ("coo", {"shape": [3, 6]}, "3 is out of range for axis 0"),
        ("coo", {"shape": [4]}, "need indices of the shape"),
        ("bsr", {"shape": [4, 7]}, r"blocks of \(2, 3\) do not tile"),
        ("bsr", {"shape": [4, 3]}, "1 is out of range for axis 1"),
        ("dia", {"offsets": [0]}, "1 offsets for 4 diagonals"),
    ],
)
def test_damage(path, format, changes, message):
    arrays = members(path, format) | changes
    np.savez(path, **{name: x for name, x in arrays.items() if x is not None})
    with pytest.raises(ValueError, match=f"load: .*matrix.npz: .*{message}"):
        tx.load(path)


def test_keys_give_members_and_other_files_are_dicts(path):
    members(path, "csr")
    assert tx.load(path, keys=["indptr"])["indptr"].tolist() == [0, 2, 2, 4, 6]
    assert tx.load_metadata(path) == {}
    np.savez(path, format=3, shape=[1, 1], data=[1.0], indices=[0], indptr=[0, 1])
    assert list(tx.load(path)) == ["format", "shape", "data", "indices", "indptr"]


@pytest.mark.each_device
def test_the_default_device(path, device):
    members(path, "csc")
    assert tx.load(path).indices.device.type == device
    assert tx.load(path, device="cpu").to_scipy().toarray().tolist() == DENSE.tolist()


def test_scipy_is_not_imported(path):
    members(path, "csr")
    code = "import sys, tensorx; print(tensorx.load(sys.argv[1]).nnz, 'scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "6 False\n"


def test_from_scipy_checks_what_was_changed_afterwards():
    array = scipy.sparse.csr_array(DENSE)
    kept = tx.SparseTensor.from_scipy(array)
    array.indices[0] = 2**30
    with pytest.raises(IndexError, match="from_scipy: 1073741824 is out of range"):
        tx.SparseTensor.from_scipy(array)
    array.indptr[1] = 2**30
    with pytest.raises(ValueError, match="from_scipy: indptr must ascend"):
        tx.SparseTensor.from_scipy(array)
    assert (kept @ tx.ones(6)).tolist() == DENSE.sum(1).tolist()
