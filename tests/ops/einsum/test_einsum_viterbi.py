"""examples/viterbi.py, against dynamic programming with back pointers."""

import sys

import numpy as np
import pytest
import viterbi
from support import assert_close, assert_same, make, sample


def decoded(start, moves, evidence):
    scores, pointers = start + evidence[0], []
    for seen in evidence[1:]:
        pointers.append((scores[:, None] + moves).argmax(0))
        scores = (scores[:, None] + moves).max(0) + seen
    path = [scores.argmax()]
    for before in reversed(pointers):
        path.append(before[path[-1]])
    return scores.max(), path[::-1]


@pytest.mark.each_device
@pytest.mark.parametrize(("steps", "states"), [(1, 3), (12, 70), (40, 5)])
def test_the_gradient_marks_the_best_path(steps, states):
    shapes = states, (states, states), (steps, states)
    start, moves, evidence = (sample("float64", s, (-9, 0), i) for i, s in enumerate(shapes))
    start[0], moves[moves < -6] = -np.inf, -np.inf
    best, path = decoded(start, moves, evidence)
    score, on_path = viterbi.viterbi(make(start), make(moves), make(evidence))
    assert_close(score, best, "float64", 0)
    assert_same(on_path, np.eye(states, dtype=bool)[path])


@pytest.mark.each_device
def test_the_script(device, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["viterbi.py", "--device", device])
    viterbi.main()
    lines = dict(line.split() for line in capsys.readouterr().out.splitlines())
    evidence = np.log(viterbi.FACES).T[[int(roll) - 1 for roll in lines["rolls"]]]
    best, path = decoded(np.log([1, 0]), np.log(viterbi.MOVES), evidence)
    assert lines["decoded"] == "".join(".#"[die] for die in path)
    assert lines["log-probability"] == f"{best:.2f}"
