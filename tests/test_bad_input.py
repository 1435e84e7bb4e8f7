"""Input that could crash or hang the interpreter. Each scenario runs in a process of its own."""

import contextlib
import itertools
import subprocess
import sys
import warnings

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


def wrong_arguments_of_numpy():
    import tensorx.numpy as xp
    from tensorx._core import ROUTINES

    warnings.simplefilter("ignore")
    endless, closed = [], xp.ones(2)
    endless.append(endless)
    closed.close()
    odd = [None, "a", -1, 2**70, [[1], 2], endless, tx.int8, closed, np.ones((1,) * 33)]
    odd += [tx.Tensor.__new__(xp.ndarray), xp.ones((1,) * 32)]
    calls = [routine for routine in ROUTINES.values() if routine.ours is not None]
    calls += [getattr(xp.ndarray, name) for name in dir(np.ndarray) if name[:2] == "__"]
    calls.append(type(iter(xp.ones(1))))
    refusals = (*REFUSALS, AttributeError, KeyError, BufferError, NameError)  # the last from `r_`
    for call, value in itertools.product(filter(callable, calls), odd):
        x, tracked = xp.ones((2, 2)), xp.ones((2, 2)).requires_grad_() * 1
        for arguments in [(), (value,), (value, x), (x, value), (tracked, value), (x, x, value)]:
            with contextlib.suppress(*refusals):
                call(*arguments)
    x = xp.ones(2)
    for call, values in itertools.product(ROUTINES, [(), (None,), (closed, x)]):
        if ROUTINES[call].ours is not None:
            with contextlib.suppress(*refusals):
                x.__array_function__(call, (), values, {})
            with contextlib.suppress(*refusals):
                x.__array_ufunc__(call, "__call__", *values, out=(x,))
    with pytest.raises(TypeError):
        type(iter(x))()


@pytest.mark.parametrize(
    "scenario",
    [
        endless_and_huge_data,
        lists_that_change_while_read,
        wrong_arguments,
        wrong_arguments_of_numpy,
    ],
)
def test_the_interpreter_survives(scenario):
    command = [sys.executable, "-X", "faulthandler", __file__, scenario.__name__]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert finished.returncode == 0, finished.stderr


if __name__ == "__main__":
    globals()[sys.argv[1]]()
