"""Scopes and `close`."""

import asyncio
import copy
import inspect
import operator
import pickle
import random
import threading
import weakref

import numpy as np
import pytest

import tensorx as tx


def is_open(x):
    try:
        x.tolist()
    except RuntimeError:
        return False
    return True


def test_a_scope_closes_what_it_made_and_did_not_keep():
    before = tx.ones(2)
    with tx.scope() as scope:
        made, view = before * 2, before[:1]
        kept = scope.keep(made[1:])
        result = scope.keep({"pair": (made + 1, [made + 2]), "step": 3})
        assert scope.keep(before) is before.mean_(0)
    assert not is_open(made) and not is_open(view)
    assert (before.tolist(), kept.tolist()) == ([1], [2])
    assert (result["pair"][0].tolist(), result["pair"][1][0].tolist()) == ([3, 3], [4, 4])
    assert repr(made) == "tensor(<released>)"


def test_an_error_leaves_the_scope_too():
    with pytest.raises(KeyError), tx.scope():
        x = tx.ones(2)
        raise KeyError
    assert not is_open(x) and is_open(tx.ones(2))


def test_nesting():
    older = tx.ones(1)
    with tx.scope() as outer:
        middle = tx.ones(1)
        with tx.scope() as inner:
            dropped, once, through = tx.ones(1), inner.keep(tx.ones(1)), outer.keep(tx.ones(1))
            inner.keep([older, middle, once, through])
        assert list(map(is_open, [dropped, once, through, middle])) == [False, True, True, True]
    assert list(map(is_open, [once, middle, through, older])) == [False, False, True, True]


def test_scopes_that_end_out_of_order():
    first, second = tx.scope().__enter__(), tx.scope().__enter__()
    first.__exit__()
    dropped, kept = tx.ones(1), second.keep(tx.ones(1))
    second.__exit__()
    assert (is_open(dropped), is_open(kept)) == (False, True)


def test_misuse():
    with tx.scope() as scope, pytest.raises(TypeError, match="keep: expected tensors"):
        scope.keep(np.ones(2))
    with pytest.raises(RuntimeError, match="not open"):
        scope.keep(tx.ones(2))
    with pytest.raises(RuntimeError, match="entered once"), scope:
        pass


def test_other_threads_and_tasks_keep_their_tensors():
    made = []

    async def make():
        made.append(tx.ones(1))

    async def scoped():
        with tx.scope():
            own = tx.ones(1)
            await asyncio.create_task(make())
            thread = threading.Thread(target=lambda: made.append(tx.ones(1)))
            thread.start()
            thread.join()
        return own

    async def main():
        return (await asyncio.gather(scoped(), make()))[0]

    assert not is_open(asyncio.run(main()))
    assert list(map(is_open, made)) == [True] * 3


def test_a_scope_does_not_keep_garbage_alive():
    rng = random.Random(0)
    with tx.scope() as scope:
        garbage = weakref.ref(tx.ones(1))
        assert garbage() is None
        tensors = [tx.ones(1) for _ in range(300)]
        rng.shuffle(tensors)
        del tensors[200:]
        scope.keep(tensors[:50])
        tensors[-1].close()
    assert list(map(is_open, tensors)) == [True] * 50 + [False] * 150


def test_a_scope_can_end_while_a_member_is_destroyed():
    scope = tx.scope().__enter__()
    other, dying = tx.ones(1), tx.ones(1)
    weakref.finalize(dying, scope.__exit__)
    del dying
    assert not is_open(other)


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, memoryview, lambda x: x[:]])
def test_memory_is_freed_with_its_last_user(export):
    owner = np.arange(3.0)
    alive, x = weakref.ref(owner), tx.asarray(owner, device="cpu")
    del owner
    user = export(x)
    x.close()
    x.close()
    assert alive() is not None and user.tolist() == [0, 1, 2]
    del user
    assert alive() is None


def closed():
    x = tx.ones((2, 2))
    x.close()
    return x


USES = [
    *(len, iter, str, bool, int, float, complex, operator.index, operator.neg, memoryview),
    *(np.asarray, np.from_dlpack, tx.from_dlpack, pickle.dumps, copy.copy, copy.deepcopy),
    *(tx.asarray, tx.tensor, tx.zeros_like, tx.sum, tx.Tensor.__dlpack_device__),
    lambda x: x[0],
    lambda x: x + 1,
    lambda x: 1 < x,  # noqa: SIM300
    lambda x: x @ x,
    lambda x: tx.tensor([x]),
    lambda x: tx.add(1, 2, out=x),
    lambda x: operator.setitem(x, 0, 1),
    lambda x: operator.setitem(tx.ones((2, 2)), ..., x),
]


@pytest.mark.parametrize("use", USES)
def test_later_use_is_an_error(use):
    with pytest.raises(RuntimeError, match="released"):
        use(closed())


def test_no_property_or_method_works_on_a_closed_tensor():
    for name in (name for name in dir(tx.Tensor) if name[0] != "_" and name != "close"):
        try:
            member = getattr(closed(), name)
        except RuntimeError:
            continue
        assert inspect.isroutine(member), name
        refusals = []
        for arguments in [(), (1,), (1, 0), (1, 0, 1), (1, 0, 1, "sum"), ("cpu",)]:
            with pytest.raises((RuntimeError, TypeError, ValueError)) as refusal:
                member(*arguments)
            refusals.append(refusal.type)
        assert RuntimeError in refusals, name
