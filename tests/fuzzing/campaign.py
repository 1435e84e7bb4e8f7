"""A pytest plugin that runs a check on fixed seeds, or on fresh ones for a given time."""

import collections
import itertools
import random
import signal
import time

import pytest

HANG_SECONDS = 30  # of processor time, for one input


def pytest_addoption(parser):
    parser.addoption("--fuzz-seconds", type=float, help="processor time for each fuzz test")
    parser.addoption("--fuzz-seed", type=int, help="the first seed")


def pytest_configure(config):
    if config.option.fuzz_seed is None:
        config.option.fuzz_seed = random.getrandbits(48) if config.option.fuzz_seconds else 0


def pytest_report_header(config):
    """Before the tests, so that a crash can be repeated."""
    return [f"--fuzz-seed={config.option.fuzz_seed}"] if config.option.fuzz_seconds else []


def _give_up(*_):
    pytest.fail(f"one input took over {HANG_SECONDS} s")


def _seeds(option, count):
    if not option.fuzz_seconds:
        return range(option.fuzz_seed, option.fuzz_seed + count)
    end = time.process_time() + option.fuzz_seconds
    return itertools.takewhile(
        lambda _: time.process_time() < end, itertools.count(option.fuzz_seed)
    )


@pytest.fixture
def fuzz(pytestconfig):
    def run(check, count):
        outcomes = collections.Counter()
        for seed in _seeds(pytestconfig.option, count):
            signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
            try:
                outcomes[check(random.Random(seed))] += 1
            except BaseException as error:
                error.add_note(f"To repeat this, pass --fuzz-seed={seed}")
                raise
        print(f"{outcomes.total():,} inputs, of which {outcomes[True]:,} were accepted")
        assert min(outcomes[True], outcomes[False]) > outcomes.total() / 20

    before = signal.signal(signal.SIGVTALRM, _give_up)
    yield run
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)
