"""Builds what a back end prepares, and computes eagerly what it must give."""

import numpy as np
from support import assert_same, read

import tensorx as tx
from tensorx._backends.cpu.backend import Prepared
from tensorx._core import Elementwise
from tensorx._runtime.chain import Chain, Operand, Reducer, Step

UNARY = ["copy", "sqrt", "negative", "abs", "square", "cube", "reciprocal", "relu", "sat01"]
UNARY += ["sign", "half_power", "floor", "ceil", "trunc", "round"]
BINARY = ["add", "subtract", "multiply", "divide", "multiply_twice", "maximum", "minimum"]
BINARY += ["copysign", "distance", "leaky_relu"]
TERNARY = ["fma", "add_scaled", "subtract_scaled", "clip"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
ARITY = {name: count for count, names in enumerate((UNARY, BINARY, TERNARY), 1) for name in names}
# These keep most numbers finite, so that a long program still tells right from wrong.
TAME = ["add", "subtract", "negative", "abs", "maximum", "minimum", "copysign", "distance", "copy"]


def eagerly(functor, *inputs):
    if functor in COMPARISONS or functor == "where":
        return getattr(tx, functor)(*inputs)
    operation = Elementwise("test", functor=functor)
    return (operation.unary, operation.binary, operation.ternary)[len(inputs) - 1](*inputs, None)


def operand_of(x):
    return Operand(x.dtype, x.strides)


class Value:
    def __init__(self, tensor, per_line=False):
        self.tensor, self.per_line = tensor, per_line


class Builder:
    """Each step runs eagerly as it is added. `check` then runs them all as one chain."""

    def __init__(self, shape, axis=None):
        self.shape, self.axis = tuple(shape), axis
        self.operands, self.constants, self.steps, self.stores = {}, {}, {}, {}

    def load(self, x):
        """Its value is that of now, even if `x` is also written."""
        x = tx.broadcast_to(x, self.shape)
        value = Value(tx.tensor(x))
        self.operands[value] = x
        return value

    def constant(self, number, dtype):
        value = Value(tx.full(self.shape, number, dtype=dtype))
        self.constants[value] = tx.tensor([number], dtype=dtype, device="cpu")
        return value

    def __call__(self, functor, *inputs):
        value = Value(eagerly(functor, *(each.tensor for each in inputs)))
        dtype = tx.result_type(*(each.tensor for each in inputs))
        self.steps[value] = functor, dtype, inputs, None
        return value

    def cast(self, given, dtype):
        value = Value(tx.astype(given.tensor, dtype))
        self.steps[value] = "copy", value.tensor.dtype, (given,), None
        return value

    def max(self, given):
        value = Value(tx.max(given.tensor, axis=self.axis, keepdims=True), per_line=True)
        self.steps[value] = "max", given.tensor.dtype, (given,), Reducer(1.0, 1.0, False)
        return value

    def store(self, value, out=None):
        self.stores[value] = tx.zeros_like(value.tensor) if out is None else out
        return self.stores[value]

    def chain(self):
        """Return it, and the tensors of a run."""
        outputs = [tx.broadcast_to(out, self.shape) for out in self.stores.values()]
        memory = [*self.operands.values(), *outputs]
        order = [*self.operands, *((value,) for value in self.stores), *self.constants, *self.steps]
        number = {each: index for index, each in enumerate(order)}
        steps = [
            Step(
                functor,
                dtype,
                value.tensor.dtype,
                tuple(number[each] for each in inputs),
                reducer,
                value.per_line,
                number.get((value,)),
            )
            for value, (functor, dtype, inputs, reducer) in self.steps.items()
        ]
        chain = Chain(
            self.shape,
            tuple(axis == self.axis for axis in range(len(self.shape))),
            (0,) * len(self.shape),
            any(each.per_line for _, _, inputs, _ in self.steps.values() for each in inputs),
            tuple(map(operand_of, memory)),
            tuple(each.dtype for each in self.constants.values()),
            tuple(steps),
        )
        return chain, [*memory, *self.constants.values()]

    def verify(self):
        for value, out in self.stores.items():
            assert_same(out, read(value.tensor))

    def check(self):
        chain, tensors = self.chain()
        Prepared(chain, tensors[0].device).run(tensors)
        self.verify()


def add_random_steps(do, values, count, rng, functors):
    """`do` takes a functor and values. Return the values that were added."""
    values, given = list(values), len(values)
    for _ in range(count):
        near = values[-4:] if rng.random() < 0.5 else values
        functor = rng.choice(functors)
        if functor in COMPARISONS:
            a, b, c, d = rng.choices(near, k=4)
            values.append(do("where", do(functor, a, b), c, d))
        else:
            values.append(do(functor, *rng.choices(near, k=ARITY.get(functor, 1))))
    return values[given:]


def combinations(values, count):
    return [each.ravel() for each in np.meshgrid(*[values] * count)]
