"""`no_grad` and `defaults` belong to a task, and their blocks end in any order."""

import asyncio
import itertools
import threading
import warnings

import pytest

import tensorx as tx


def records():
    return (tx.ones(1, requires_grad=True) * 2).requires_grad


MODES = {
    "no_grad": (tx.no_grad, lambda: not records()),
    "dtype": (lambda: tx.defaults(dtype="float64"), lambda: tx.ones(1).dtype == "float64"),
    "leaves": (lambda: tx.defaults(requires_grad=True), lambda: tx.ones(1).requires_grad),
}
each_mode = pytest.mark.parametrize(("mode", "is_on"), MODES.values(), ids=MODES)


@each_mode
@pytest.mark.parametrize("shared", [False, True])
def test_tasks_do_not_see_each_other_s_blocks(mode, is_on, shared):
    one, seen = mode(), []

    async def serve(before, within):
        for inside in [False] * before + [True]:
            seen.append(not is_on())
            await asyncio.sleep(0)
            if inside:
                with one if shared else mode():
                    for _ in range(within):
                        await asyncio.sleep(0)
                        seen.append(is_on())
        seen.append(not is_on())

    async def main():
        await asyncio.gather(serve(0, 2), serve(1, 5), serve(4, 1))

    asyncio.run(main())
    assert len(seen) == 19 and all(seen) and not is_on()


@each_mode
def test_a_task_inherits_a_block_until_that_ends(mode, is_on):
    async def look():
        return is_on()

    async def main():
        with mode():
            within = await asyncio.gather(look(), asyncio.to_thread(is_on))
            later = asyncio.create_task(look())
        return [*within, await later]

    assert asyncio.run(main()) == [True, True, False]


@each_mode
def test_blocks_end_in_any_order(mode, is_on):
    def paused():
        with mode():
            yield

    for order in itertools.permutations(range(3)):
        generators = [paused() for _ in order]
        for generator in generators:
            next(generator)
        for i in order:
            assert is_on()
            generators[i].close()
        assert not is_on()
    next(generator := paused())
    thread = threading.Thread(target=generator.close)
    thread.start()
    thread.join()
    assert not is_on()


@each_mode
def test_coroutines_and_their_generators_can_be_decorated(mode, is_on):
    @mode()
    async def look():
        await asyncio.sleep(0)
        return is_on()

    @mode()
    async def stream():
        for _ in range(2):
            yield await look() and is_on()

    async def main():
        return [await look(), *[item and not is_on() async for item in stream()]]

    assert asyncio.run(main()) == [True] * 3


def test_a_block_within_a_gradient_rule_counts():
    seen = []

    class Identity(tx.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.copy())

        @staticmethod
        def backward(ctx, g):
            with tx.no_grad():
                seen.append(records())
            seen.append(records())
            return g

    leaf = tx.ones((), requires_grad=True)
    y = Identity.apply(leaf)
    with tx.no_grad():
        y.backward(create_graph=True)
    assert seen == [False, True]


def test_the_grad_of_a_result_says_why_it_is_none():
    leaf = tx.ones(2, requires_grad=True)
    for result in (leaf * 2, leaf.to("float64"), leaf[:1], leaf[0]):
        with pytest.warns(UserWarning, match="not a leaf") as caught:
            assert result.grad is None
        assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert leaf.grad is None and tx.ones(2).grad is None
