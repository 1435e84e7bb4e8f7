"""Input that could crash or hang the interpreter. Each scenario runs in a process of its own."""

import contextlib
import itertools
import subprocess
import sys

import numpy as np
import pytest

import tensorx as tx

REFUSALS = (TypeError, ValueError, IndexError, OverflowError, MemoryError, ZeroDivisionError)
REFUSALS += (RuntimeError,)  # from autograd


def nested(depth, width, leaf):
    for _ in range(depth):
        leaf = [leaf] * width
    return leaf


def endless_and_huge_data():
    first, later, held = [], [1], np.empty(1, object)
    first.append(first)
    later.append(later)
    held[0] = held
    huge = [nested(31, 4, 0), nested(5, 1000, 0), range(10**17), range(10**30)]
    for data in [first, [first], later, held, nested(33, 1, 0), nested(5000, 1, 0), *huge]:
        with pytest.raises((ValueError, MemoryError, OverflowError)):
            tx.tensor(data)
    assert tx.tensor(nested(32, 1, 0)).ndim == 32
    assert tx.tensor(nested(25, 4, [])).shape == (4,) * 25 + (0,)


def lists_that_change_while_read():
    class Meddler:
        def __float__(self):
            change(row)
            change(rows)
            return 1.0

    for change, at in itertools.product([list.clear, list.pop, lambda a: a.extend(a)], (1, 49)):  # noqa: B007
        row = [float(n) for n in range(50)]
        row[at] = Meddler()
        rows = [row, list(range(50)), list(range(50))]
        with pytest.raises(ValueError, match=r"changed|ragged"):
            tx.tensor(rows)


def wrong_arguments():
    odd = [None, "a", -1, 2**70, np.nan, 1j, object(), [[1], 2], (), itertools.repeat(0), tx.int8]
    odd += [tx.Tensor.__new__(tx.Tensor), tx.ones((1,) * 32), tx.ones((2, 2))]
    settings = ("set_num_threads", "set_defaults", "show_config")
    functions = [getattr(tx, name) for name in tx.__all__ if name not in settings]
    for module in (tx.nn, tx.random, tx.special, tx.optim, tx.autograd):
        functions += [getattr(module, name) for name in module.__all__]
    methods = [getattr(tx.Tensor, name) for name in dir(tx.Tensor) if name[0] != "_"]
    methods.remove(tx.Tensor.close)  # it would release the odd tensors
    for call in filter(callable, dict.fromkeys(functions + methods)):
        # As in Python, a method that is given another class's object may find attributes missing.
        refusals = REFUSALS if call in functions else (*REFUSALS, AttributeError)
        for count in (1, 2):
            for arguments in itertools.product(odd, repeat=count):
                with contextlib.suppress(*refusals):
                    call(*arguments)
        for value, count in itertools.product(odd, (2, 3)):
            with contextlib.suppress(*REFUSALS):
                call(tx.ones((2, 2)), *[value] * count)


@pytest.mark.parametrize(
    "scenario", [endless_and_huge_data, lists_that_change_while_read, wrong_arguments]
)
def test_the_interpreter_survives(scenario):
    command = [sys.executable, "-X", "faulthandler", __file__, scenario.__name__]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert finished.returncode == 0, finished.stderr


if __name__ == "__main__":
    globals()[sys.argv[1]]()
