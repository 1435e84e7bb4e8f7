"""Each operation and its gradient under jit, replayed on other values than it was traced with."""

import pytest
from cases.programs import PROGRAMS
from compiled import assert_agree, gradients
from support import make

import tensorx as tx


def replays(program, function):
    jitted = tx.jit(function)
    for example in range(2):
        expected = function(*(make(x).copy() for x in program.arrays(example)))
        found = jitted(*(make(x).copy() for x in program.arrays(example)))
        assert_agree(found, expected, epsilons=4096)
    assert jitted._traces == 1


@pytest.mark.each_device(share=0.02)
@pytest.mark.parametrize("program", [p for p in PROGRAMS if not p.draws], ids=lambda p: p.name[:70])
def test_values_and_gradients(program):
    if not program.is_mappable or "tx.SparseTensor(" in program.name:
        with pytest.raises(RuntimeError, match=r"jit: the shape that .* depends on values"):
            replays(program, program.results)
        return
    replays(program, program.results)
    if "int" not in program.dtype:
        replays(program, lambda *x: gradients(lambda *x: program.results(*(y * 1 for y in x)), x))
