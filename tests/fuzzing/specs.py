"""Damaged einsum specs: NumPy's notation against NumPy, and OCANNL's against a search."""

import itertools
import math
import re
import string

import numpy as np
from contractions import (
    ARITY,
    Axis,
    Problem,
    brute_force,
    numpy_problem,
    ocannl_problem,
    window,
)
from support import assert_close, sample

import tensorx as tx

from .mutation import spliced

NUMPY_PIECES = [*"abcxyzABZ,,, .->0$\0", "...", "->"]
OCANNL_PIECES = [*"pqrsn_0123,;|*+<=. -$²\n\0", "=>", "->", "...", "..v..", "row", "=+", "2*"]
OCANNL_PIECES += [f"{sign}{n}*" for sign in ("", "+") for n in (2**56, 10**18 - 1)]
NAME = r"[^\W\d]\w*"
VARIABLE = rf"\.\.\.|\.\.\s*{NAME}\s*\.\."
NUMBER = "[0-9]{1,18}"
FACTOR = rf"(?:({NUMBER})\s*\*\s*)?"
FORMULA = re.compile(rf"{FACTOR}({NAME})\s*(?:\+\s*({NUMBER})|([<=]?)\s*\+\s*{FACTOR}({NAME}))?")
MAX_COMBINATIONS = 100_000
BEYOND_MEMORY = 2**50
UNUSED_SIZE = 7


def _arrays(rng, shapes):
    return [sample("int8", shape, (-2, 2), rng.randrange(99)).astype(float) for shape in shapes]


def _outcome(function, *arguments, **options):
    try:
        return getattr(tx, function)(*arguments, **options)
    except (ValueError, MemoryError) as error:
        assert str(error).startswith(f"{function}: "), (arguments[0], error)
        return str(error)


def _sublist(text):
    letters = string.ascii_uppercase + string.ascii_lowercase
    return [... if c == "." else letters.index(c) for c in text.replace("...", ".").strip()]


def _without_empty_axes(argument):
    if not isinstance(argument, np.ndarray):
        return argument
    return np.zeros([size or UNUSED_SIZE for size in argument.shape])


def _numpy_einsum(*arguments):
    """NumPy refuses a result without the operands' '...', so keep those axes and sum them."""
    if isinstance(arguments[0], str):
        operands, arrow, result = arguments[0].partition("->")
        if not arrow or "." in result:
            return np.einsum(*arguments)
        kept, count = (f"{operands}->...{result}", *arguments[1:]), len(result.replace(" ", ""))
    elif len(arguments) % 2 and ... not in arguments[-1]:
        kept, count = (*arguments[:-1], [..., *arguments[-1]]), len(arguments[-1])
    else:
        return np.einsum(*arguments)
    whole = np.einsum(*kept)
    return whole.sum(tuple(range(whole.ndim - count)))


def check_numpy(rng):
    problem = numpy_problem(rng.random())
    spec, shapes = problem.spec, problem.shapes
    if rng.random() < 0.7:
        spec = "".join(spliced(rng, re.findall(r"\.\.\.|->|.", spec), NUMPY_PIECES))
    if rng.random() < 0.2:
        at = rng.randrange(len(shapes))
        shapes[at] = spliced(rng, shapes[at], (0, 1, 2, 3))[:4]
    arrays = _arrays(rng, shapes)
    arguments = [spec, *arrays]
    texts = re.split(",|->", spec)
    if rng.random() < 0.3 and all(re.fullmatch(r" *([a-zA-Z]|\.\.\.)* *", text) for text in texts):
        lists = list(map(_sublist, texts))
        arguments = [*itertools.chain(*zip(arrays, lists, strict=False)), *lists[len(arrays) :][:1]]
        if len(lists) < len(arrays):
            arguments = [spec, *arrays]
    found = _outcome("einsum", *arguments)
    try:
        assert "\0" not in spec or not isinstance(arguments[0], str)  # NumPy would stop reading
        _numpy_einsum(*map(_without_empty_axes, arguments))  # NumPy lets "ii" pass on (0, 2)
        expected = _numpy_einsum(*arguments)
    except (ValueError, AssertionError):
        assert isinstance(found, str), (spec, shapes)
        return False
    assert not isinstance(found, str), (spec, shapes, found)
    assert_close(found, expected, "float64", 0)
    return True


def _row(text, kind, in_words, fresh):
    """Return the names of row variables, integers, and (name, stride, offset, window) tuples."""
    if in_words:
        text = re.sub(rf"(^|,)?\s*({VARIABLE})\s*(,|$)?", _between_commas, text.strip())
        words = [word.strip() for word in text.split(",")] if text else []
    else:
        words = re.findall(rf"{VARIABLE}|\S", text)
    items = []
    for word in words:
        if re.fullmatch(VARIABLE, word):
            items.append(f"...{kind}" if word == "..." else "".join(word.split()))
        elif re.fullmatch(NUMBER, word):
            items.append(int(word))
        elif match := FORMULA.fullmatch(word):
            stride, name, offset, mode, dilation, kernel = match.groups()
            stride, offset, dilation = int(stride or 1), int(offset or 0), int(dilation or 1)
            if (
                offset >= stride
                or not dilation
                or not f"{name} {kernel}".replace(" ", "_").isidentifier()
            ):
                raise ValueError
            name, kernel = (next(fresh) if each == "_" else each for each in (name, kernel))
            items.append((name, stride, offset, kernel and (kernel, dilation, mode == "=")))
        else:
            raise ValueError
    if sum(isinstance(item, str) for item in items) > 1:
        raise ValueError
    return items


def _between_commas(match):
    before, variable, after = match.groups(",")
    return before + variable + after


def _sides(spec):
    in_words, fresh = bool(re.search("[,*+<=]", spec.replace("=>", ""))), itertools.count(1)
    operands, result = spec.split("=>")
    if ";" in result:
        raise ValueError
    for text in [*operands.split(";"), result]:
        batch, _, rest = text.rpartition("|")
        inputs, _, output = rest.rpartition("->")
        rows = {"batch": batch, "output": output, "input": inputs}
        yield [item for kind, row in rows.items() for item in _row(row, kind, in_words, fresh)]


def _axis(item, labels):
    """Return the axis that the table of docs/einsum.md gives, or None if the sizes allow none."""
    if isinstance(item, int):
        return Axis(item + 1, lambda _: item)
    name, stride, offset, taps = item
    if not taps:
        return Axis(stride * labels[name], lambda at: stride * at[name] + offset)
    kernel, dilation, padded = taps
    if labels[kernel] and (padded or labels[name]):
        return window(name, kernel, labels, stride, dilation, padded)
    return None


def _fits(item, size, labels):
    """Yield each extension of the labels' sizes under which the item has that size."""
    if isinstance(item, int):
        yield from [labels] * (item < size)
        return
    name, stride, offset, taps = item
    if taps and taps[2]:  # the length of a padded axis says nothing of its window
        item, taps = (name, stride, offset, None), None
    unknown = list({name, *(taps or ())[:1]} - labels.keys())
    for sizes in itertools.product(range(size + 1), repeat=len(unknown)):
        extended = labels | dict(zip(unknown, sizes, strict=True))
        if (axis := _axis(item, extended)) and axis.length == size:
            yield extended


def _readings(spec, shapes, sizes):
    """Yield every problem that the spec, the shapes and the sizes could stand for."""
    try:
        sides = list(_sides(spec))
    except ValueError:
        return
    variables = sorted({item for side in sides[:-1] for item in side if isinstance(item, str)})
    for counts in itertools.product(range(max(map(len, shapes)) + 1), repeat=len(variables)):
        rows = {
            name: [((name, i), 1, 0, None) for i in range(count)]
            for name, count in zip(variables, counts, strict=True)
        }
        flat = [[each for item in side for each in rows.get(item, [item])] for side in sides]
        if list(map(len, flat[:-1])) != list(map(len, shapes)) or str in map(type, flat[-1]):
            continue
        pairs = zip(itertools.chain(*flat[:-1]), itertools.chain(*shapes), strict=True)
        found = [dict(sizes)]
        for item, size in sorted(pairs, key=lambda pair: bool(np.iterable(pair[0]) and pair[0][3])):
            found = [extended for labels in found for extended in _fits(item, size, labels)]
        formulas = [item for side in flat for item in side if not isinstance(item, int)]
        used = {name for item in formulas for name in (item[0], *(item[3] or ())[:1])}
        for labels in (labels for labels in found if labels.keys() == used):
            *operands, result = ([_axis(item, labels) for item in side] for side in flat)
            if all(itertools.chain(*operands, result)):
                operands = [
                    [axis._replace(length=n) for axis, n in zip(axes, shape, strict=True)]
                    for axes, shape in zip(operands, shapes, strict=True)
                ]
                yield Problem(spec, operands, result, labels)


def _extent(problem):
    sizes = ([axis.length for axis in problem.result], problem.labels.values())
    return max(math.prod(filter(None, each)) for each in sizes)


def check_ocannl(rng):
    function = rng.choice(list(ARITY))
    problem = ocannl_problem(rng.random(), ARITY[function])
    shapes, sizes = problem.shapes, problem.sizes
    while True:
        tokens = re.findall(rf"{VARIABLE}|[=-]>|\w+|.", problem.spec)
        spec = "".join(spliced(rng, tokens, OCANNL_PIECES))
        readings = list(itertools.islice(_readings(spec, shapes, sizes), 3))
        extent = max(map(_extent, readings), default=0)
        if "=>" in spec and not MAX_COMBINATIONS < extent < BEYOND_MEMORY:
            break
    arrays = _arrays(rng, shapes)
    found = _outcome(function, spec, *arrays, sizes=sizes)
    if extent >= BEYOND_MEMORY:
        assert isinstance(found, str) or not found.size, (spec, shapes, sizes)
        return False
    if isinstance(found, str):
        # A search also solves equations that sizes cannot be read from one at a time.
        assert not readings or ": nothing " in found, (spec, shapes, sizes, found)
        return False
    assert readings, (spec, shapes, sizes)
    for reading in readings:
        expected = brute_force(function, reading, arrays)
        assert_close(found, expected, "float64", 16 * (function == "log_einsum"), 20)
    return True
