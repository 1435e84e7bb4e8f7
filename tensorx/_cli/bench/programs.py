"""The whole programs of the `programs` group, written once for every library.

`xp` is the library, and `t` has its `grad`, `vmap` and `scan`. Inputs lie between -2 and 2. No
program is chaotic, so that rounding errors stay small enough for the results to be compared.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

POLYNOMIAL_STEPS = 10
_SOLVER_STEPS, _TIME_STEP = 200, 0.01
_LEARNING_RATE = 0.5


def blur(image: Any) -> Any:
    """Return the weighted mean of each 3x3 window."""
    above, level, below = image[:-2], image[1:-1], image[2:]
    corners = above[:, :-2] + above[:, 2:] + below[:, :-2] + below[:, 2:]
    sides = above[:, 1:-1] + below[:, 1:-1] + level[:, :-2] + level[:, 2:]
    return 0.0625 * corners + 0.125 * sides + 0.25 * level[:, 1:-1]


def soft_sign(x: Any) -> Any:
    """Take a few Newton-Schulz steps towards the sign of `x`."""
    x = x * 0.03125
    for _ in range(POLYNOMIAL_STEPS):
        x = x * (1.5 - 0.5 * x * x)
    return x


def distances(xp: Any, points: Any, others: Any) -> Any:
    """Return the Euclidean distance of each point to each of the others."""
    offsets = points[:, None, :] - others[None, :, :]
    return xp.sqrt((offsets * offsets).sum(2))


def _autoencoder_loss(xp: Any, weights: tuple[Any, Any], x: Any) -> Any:
    encoder, decoder = weights
    error = xp.tanh(x @ encoder * 0.125) @ decoder.T * 0.125 - x
    return (error * error).sum()


def descend(xp: Any, t: Any, batch: Any, encoder: Any, decoder: Any) -> Any:
    """Return an autoencoder's weights after a step of gradient descent."""
    weights = encoder, decoder
    gradients = t.grad(partial(_autoencoder_loss, xp))(weights, batch)
    rate = _LEARNING_RATE / len(batch)
    return xp.stack([w - rate * g for w, g in zip(weights, gradients, strict=True)])


def sample_gradients(xp: Any, t: Any, batch: Any, encoder: Any, decoder: Any) -> Any:
    """Return an autoencoder's gradients for each row of the batch."""
    gradient = t.grad(partial(_autoencoder_loss, xp))
    return xp.stack(list(t.vmap(gradient, (None, 0))((encoder, decoder), batch)))


def _swing(xp: Any, t: Any, start: Any, constants: Any) -> Any:
    """Return a measure of the motion left in damped pendulums, solved by the midpoint rule."""
    gravity, friction = 4 + constants[0], 0.5 + 0.125 * constants[1]

    def step(state: tuple[Any, Any], _: None) -> tuple[tuple[Any, Any], None]:
        def moved(seconds: float, angle: Any, speed: Any) -> tuple[Any, Any]:
            braking = gravity * xp.sin(angle) + friction * speed
            return state[0] + seconds * speed, state[1] - seconds * braking

        return moved(_TIME_STEP, *moved(_TIME_STEP / 2, *state)), None

    (angle, speed), _ = t.scan(step, (0.5 * start[0], 0.5 * start[1]), None, _SOLVER_STEPS)
    return (angle * angle + speed * speed).mean()


def swing_gradient(xp: Any, t: Any, start: Any, constants: Any) -> Any:
    """Return the gradient through the solver, by the pendulums' gravity and friction."""
    return t.grad(partial(_swing, xp, t, start))(constants)


def gated_states(xp: Any, t: Any, inputs: Any, gates: Any, updates: Any) -> Any:
    """Return every state of a gated recurrent layer."""

    def step(state: Any, x: Any) -> tuple[Any, Any]:
        gate = 0.5 + 0.5 * xp.tanh(x @ gates * 0.125)
        state = state + gate * (xp.tanh(state @ updates * 0.0625 + x) - state)
        return state, state

    return t.scan(step, xp.zeros_like(inputs[0]), inputs)[1]


def scan_in_python(
    xp: Any, f: Callable[[Any, Any], tuple[Any, Any]], carry: Any, xs: Any, length: int = 0
) -> tuple[Any, Any]:
    """`scan` for the libraries that have none."""
    ys = []
    for x in [None] * length if xs is None else xs:
        carry, y = f(carry, x)
        ys.append(y)
    return carry, None if ys[0] is None else xp.stack(ys)


# The reference is NumPy, which has no `grad`, so it gets the same results in other ways.


def reference_gradients(batch: Any, encoder: Any, decoder: Any, result: str = "nij") -> Any:
    """Return `sample_gradients` by the chain rule, or their sum if `result` is "ij"."""
    code = np.tanh(batch @ encoder * 0.125)
    by_output = 0.25 * (code @ decoder.T * 0.125 - batch)
    by_input = 0.125 * (by_output @ decoder) * (1 - code * code)
    pairs = (batch, by_input), (by_output, code)
    return np.stack([np.einsum(f"ni,nj->{result}", *pair) for pair in pairs])


def reference_descend(batch: Any, encoder: Any, decoder: Any) -> Any:
    """Return `descend` by the chain rule."""
    gradients = reference_gradients(batch, encoder, decoder, "ij")
    return np.stack([encoder, decoder]) - _LEARNING_RATE / len(batch) * gradients


def reference_swing_gradient(t: Any, start: Any, constants: Any) -> Any:
    """Return `swing_gradient` by imaginary steps, which lose no digits to a subtraction."""
    step = 1e-30
    nudges = 1j * step * np.eye(len(constants))
    return np.array([_swing(np, t, start, constants + nudge).imag / step for nudge in nudges])
