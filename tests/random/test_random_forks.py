"""Forked processes draw numbers of their own, repeatably, and leave their parent's alone."""

import importlib.util
import os

import pytest
from test_threads import output_of

import tensorx as tx

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

PRELUDE = """
import multiprocessing, os, pickle, subprocess, sys, threading

def draw():
    return tx.randint(2**62, ()).item()

def in_child(work=draw):
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            os.write(writer, pickle.dumps(work()))
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(pid, 0)
    with open(reader, "rb") as pipe:
        return pickle.loads(pipe.read(4096))
"""


def run(code):
    """In a process of its own, since pytest's may have threads."""
    lines = [line.removeprefix(" " * 8) for line in code.splitlines()]
    return output_of(PRELUDE + "\n".join(lines)).split()


def test_a_family_draws_different_numbers_and_the_same_ones_after_a_seed():
    family = """
        def below():
            return in_child(), in_child(), draw(), in_child()

        for _ in range(2):
            tx.manual_seed(0)
            print(in_child(), in_child(), draw(), in_child(), *in_child(below), *in_child(below))
    """
    drawn = run(family)
    assert len(set(drawn)) == 12 and drawn[:12] == drawn[12:] and run(family) == drawn


def test_unseeded_children_differ_from_run_to_run():
    assert len({*run("print(in_child(), in_child(), draw())"), *run("print(in_child())")}) == 4


def test_the_parent_draws_what_it_would_without_children():
    found = run("""
        tx.manual_seed(5)
        first = draw()
        in_child()
        subprocess.run([sys.executable, "-c", ""], preexec_fn=draw, check=True)
        print(first, draw())
    """)
    first, generator = tx.random.integers(tx.Generator(5), (), 2**62)
    assert found == [str(x.item()) for x in (first, tx.random.integers(generator, (), 2**62)[0])]


def test_a_state_saved_between_forks_resumes_the_children():
    found = run("""
        tx.manual_seed(0)
        print(in_child())
        state = tx.random.get_state()
        assert tx.Generator.from_state(state) == tx.Generator(0)
        for _ in range(2):
            print(in_child(), draw(), in_child())
            tx.random.set_state(state.tolist())
    """)
    assert len(set(found)) == 4 and found[1:4] == found[4:]


def test_a_child_saves_its_own_state_and_takes_a_seed():
    found = run("""
        def child():
            state, first = tx.random.get_state(), draw()
            tx.random.set_state(state)
            return first, draw()

        tx.manual_seed(0)
        print(*in_child(child), in_child(lambda: tx.manual_seed(0) or draw()), draw())
    """)
    assert found[0] == found[1] != found[2] == found[3]


def test_children_of_several_threads_differ():
    found = run("""
        tx.manual_seed(0)
        sys.setswitchinterval(1e-6)
        drawn = []
        work = lambda: drawn.extend(in_child() for _ in range(5))
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        print(*drawn)
    """)
    assert len(set(found)) == 20


def test_multiprocessing():
    program = """
        tx.manual_seed(0)
        for _ in range(3):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                print(pool.apply(draw))
    """
    assert len(set(drawn := run(program))) == 3 and run(program) == drawn


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_a_data_loader_over_several_epochs():
    drawn = run("""
        from torch.utils.data import DataLoader
        options = {"num_workers": 2, "multiprocessing_context": "fork"}
        loader = DataLoader(range(4), collate_fn=lambda _: draw(), **options)
        for _ in range(2):
            tx.manual_seed(0)
            print(*[number for epoch in range(3) for number in loader])
    """)
    assert len(set(drawn)) == 12 and drawn[:12] == drawn[12:]
