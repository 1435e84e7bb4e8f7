"""Damaged files, against the safetensors package, NumPy and the json module."""

import io
import json
import math
import struct
import tracemalloc
import warnings
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import safetensors
from support import DTYPES, assert_same, sample

import tensorx as tx
from tensorx._io.files import ALL_FORMATS, LOADED_FORMATS, format_of, reading

from .mutation import grafted, spliced

CODES = {"bool": "BOOL", "bfloat16": "BF16", "complex64": "C64"}
CODES |= {
    name: name[0].upper() + name.lstrip("aefilnotu") for name in DTYPES[1:-2] if name[0] != "b"
}
NAMES = ["a", "b", "w.0", "", "é\n", "a/b"]
VALUES = [
    None,
    True,
    False,
    0,
    1,
    -1,
    4,
    0.0,
    1.0,
    2**31,
    2**62,
    2**63,
    2**64,
    10**30,
    2**53 + 1,
    "",
    "1",
]
VALUES += [[], {}, [0, 0], [1] * 33, [2**62, 0], {"a": "b"}, math.nan, "\ud800"]
JSON_PIECES = [*'{}[],:"\\ \n\t\0019-.e', "\ufeff", "é", "null", "\\u0061", "\\ud800", "1e999"]
NPY_VALUES = [*VALUES[:-2], (), (-1,), (2**40,), (2**62, 0), (1,) * 33, [("a", "<f4")], ("<f4", 2)]
NPY_VALUES += ["O", "<U1", "S", "V4", "<f16", "<M8[s]", ">f4", "=i2", "?", "f4,f4", "(2,)f4"]
NPY_PIECES = [*"{}()[],:' \n\0019-L#\\", "True", "(" * 300, "-0x" + "f" * 4000, " " * 10_000]
WORDS = [0, 1, 8, 12, 14, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF, 2**40, 2**63, 2**64 - 1]
MAX_BYTES = 4 << 20  # of memory, to read any of these small files


def _array(rng, dtypes):
    shape = [rng.choice((0, 1, 1, 2, 2, 3, 5)) for _ in range(rng.randint(0, 3))]
    return sample(rng.choice(dtypes), shape, seed=rng.randrange(99))


def _sometimes(rng, damage, subject, pieces, share=0.3):
    return damage(rng, subject, pieces) if rng.random() < share else subject


def _text(rng, text, pieces):
    return "".join(_sometimes(rng, spliced, text, pieces))


def _bytes(rng, content, share=0.15):
    """Now and then splice the bytes, or overwrite what may be a length with an extreme."""
    content = bytearray(_sometimes(rng, spliced, content, range(256), share))
    if rng.random() < share:
        word = rng.choice(WORDS).to_bytes(8, "little")[: rng.choice((2, 4, 8))]
        at = rng.randint(0, rng.choice((12, len(content))))
        content[at : at + len(word)] = word
    return bytes(content)


def _load(rng, name, content, formats=ALL_FORMATS):
    """Return the arrays by name, as `load` and the command line read them, or the refusal."""
    Path(name).unlink(missing_ok=True)  # the last one may still be mapped
    Path(name).write_bytes(content)
    reader = format_of(name, formats, "load")
    tracemalloc.start()
    try:
        with reading(name, reader, rng.random() < 0.5, "load") as contents:
            return {entry.name: entry.read() for entry in contents.entries}
    except ValueError as error:
        assert str(error).startswith(f"load: {name}: "), content
        return str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < MAX_BYTES, content


def _compare(found, expected, content, stricter=(), laxer=False):
    """The oracle gives None if it refuses. `stricter` lists refusals that it need not share."""
    if isinstance(found, str):
        assert expected is None or any(each in found for each in stricter), (found, content)
        return False
    assert expected is not None or laxer, content
    if expected is not None:
        assert found.keys() == expected.keys(), content
        for name, array in expected.items():
            assert_same(found[name], array.astype(array.dtype.name))
    return True


def check_safetensors(rng):
    header, data = {"__metadata__": {"k": "v"}} if rng.random() < 0.3 else {}, b""
    for name in rng.sample(NAMES, rng.randint(0, 3)):
        array = _array(rng, list(CODES))
        span = [len(data), len(data := data + array.tobytes())]
        fields = {"dtype": CODES[array.dtype.name], "shape": [*array.shape], "data_offsets": span}
        header = {name: fields} | header if rng.random() < 0.5 else header | {name: fields}
    header = _sometimes(rng, grafted, header, [*VALUES, *CODES.values(), "F8_E5M2"], 0.4)
    text = _text(rng, json.dumps(header), JSON_PIECES)
    text = text.encode("utf-16-le" if rng.random() < 0.01 else "utf-8")
    content = _bytes(rng, len(text).to_bytes(8, "little") + text + data)
    dtypes = {code: name for name, code in CODES.items()}
    try:
        expected = {
            name: np.frombuffer(fields["data"], dtypes[fields["dtype"]]).reshape(fields["shape"])
            for name, fields in safetensors.deserialize(content)
        }
    except (safetensors.SafetensorError, KeyError, ValueError):
        expected = None
    stricter = ("occurs twice", "32 dimensions", "too large to address")
    return _compare(_load(rng, "x.safetensors", content), expected, content, stricter)


def _npy(rng, share):
    array = _array(rng, [name for name in DTYPES if name != "bfloat16"])
    array, fortran = array.astype(array.dtype.newbyteorder(rng.choice("<<>"))), rng.random() < 0.3
    header = {"descr": array.dtype.str, "fortran_order": fortran, "shape": array.shape}
    text, major = repr(_sometimes(rng, grafted, header, NPY_VALUES, share)), rng.randint(1, 3)
    text = "".join(_sometimes(rng, spliced, text, NPY_PIECES, share)).encode()[:0xFFFF]
    start = b"\x93NUMPY" + struct.pack("<BxH" if major == 1 else "<BxI", major, len(text))
    return _bytes(rng, start + text + array.tobytes("F" if fortran else "C"), share / 2)


def _numpy_reads(content):
    if content.startswith(b"\x93NUMPY\3"):  # which we read as version 2, with Python 2's integers
        content = content.replace(b"\3", b"\2", 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            loaded = np.load(io.BytesIO(content))
            return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception:  # of many kinds
        return None


NPY_STRICTER = ("followed by more", "tensorx lacks", "32 dimensions", "impossible shape")


def check_npy(rng):
    content = _npy(rng, 0.3)
    return _compare(_load(rng, "x.npy", content), _numpy_reads(content), content, NPY_STRICTER)


def check_npz(rng):
    file = io.BytesIO()
    with zipfile.ZipFile(
        file, "w", rng.choice((zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED))
    ) as archive:
        for name in rng.sample(NAMES, rng.randint(1, 3)):
            with archive.open(f"{name}.npy", "w", force_zip64=rng.random() < 0.3) as member:
                member.write(_npy(rng, 0.05))
    content = _bytes(rng, file.getvalue(), 0.4)
    # NumPy gives the bytes of a member that is no array, and trusts a zip's directory. It takes a
    # file for a zip by its first bytes, and checks checksums, which a mapped file skips.
    stricter = (*NPY_STRICTER, "no valid .npy header", "zip directory", "said to be larger")
    damaged = content != file.getvalue()
    return _compare(_load(rng, "x.npz", content), _numpy_reads(content), content, stricter, damaged)


def _json_array(data):
    objects = np.array(data, object)
    kinds = set(map(type, objects.flat))
    if not kinds <= {bool, int, float} or objects.ndim > 32:
        raise ValueError
    numbers = objects.ravel().tolist()
    if float in kinds or not kinds:
        if all(float(number) == number for number in numbers if type(number) is int):
            return objects.astype("float64")
        if any(number % 1 for number in numbers):
            raise ValueError
    return objects.astype(
        "bool" if kinds == {bool} else "int64" if max(numbers) < 2**63 else "uint64"
    )


def _json_float(literal):
    nearest = float(literal)
    is_whole = literal.rstrip("0").endswith(".") and math.isfinite(nearest)
    return int(Fraction(literal)) if is_whole and Fraction(literal) != nearest else nearest


def check_json(rng):
    dtypes = ["bool", "int16", "int64", "float64"]
    document = {name: _array(rng, dtypes).tolist() for name in rng.sample(NAMES, rng.randint(1, 2))}
    document = rng.choice((document, *document.values()))
    text = _text(rng, json.dumps(_sometimes(rng, grafted, document, VALUES)), JSON_PIECES)
    content = _bytes(rng, text.encode(), 0.05)
    try:
        document = json.loads(content, parse_float=_json_float)
        named = document if isinstance(document, dict) else {"arr_0": document}
        expected = {name: _json_array(data) for name, data in named.items()}
    except (ValueError, OverflowError):
        expected = None
    return _compare(_load(rng, "x.json", content), expected, content, ("twice", "even for float64"))


def check_index(rng):
    shards = {
        "one.safetensors": {"a": np.ones(1), "b": np.ones(2)},
        "é.safetensors": {"b": np.ones(3)},
    }
    for name, arrays in shards.items():
        if not Path(name).exists():
            tx.save(name, arrays)
    document = {"metadata": {}, "weight_map": {"a": "one.safetensors", "b": rng.choice([*shards])}}
    document = _sometimes(rng, grafted, document, [*VALUES, *shards, "x.json", ".."], 0.5)
    content = _bytes(rng, _text(rng, json.dumps(document), JSON_PIECES).encode(), 0.05)
    try:
        places = json.loads(content)["weight_map"].items()
        expected = {name: shards[shard.removeprefix("./")][name] for name, shard in places}
    except (ValueError, LookupError, TypeError, AttributeError):
        expected = None
    try:
        found = _load(rng, "x.json", content, LOADED_FORMATS)
    except FileNotFoundError as error:
        found = str(error)
    return _compare(found, expected, content, ("twice",))
