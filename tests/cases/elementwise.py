"""Elementwise operations. An oracle gets operands of the computing dtype, floats as doubles."""

import math
import operator as op
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from support import DTYPES, INTEGERS, INTEGRAL, NUMBERS, ORDERED, REALS, floating, real_part

import tensorx as tx

POSITIVE, UNIT = (0.1, 9), (-0.9, 0.9)


@dataclass
class Case:
    name: str
    arity: int = 1
    takes: tuple = DTYPES
    gives: str = "same"  # or floating, real, bool
    epsilons: int = 0  # 0 for a correctly rounded real result
    domain: tuple = (-9, 9)
    operator: Callable | None = None
    oracle: Callable | None = None  # NumPy's function of that name unless given
    alias: str | None = None

    def __post_init__(self):
        self.function = getattr(tx, self.name)
        self.oracle = self.oracle or getattr(np, self.name)

    def result(self, dtype):
        choices = {"floating": floating(dtype), "real": real_part(dtype), "bool": "bool"}
        return choices.get(self.gives, dtype)


def smooth(name, domain=(-4, 4), takes=DTYPES, arity=1, oracle=None):
    return Case(name, arity, takes, "floating", 3, domain, oracle=oracle)


def comparison(name, operator, alias, takes=ORDERED):
    return Case(name, 2, takes, "bool", operator=operator, alias=alias)


def whole(function):
    return lambda x: x if x.dtype.name in INTEGRAL else function(x)


CASES = [
    Case("add", 2, operator=op.add),
    Case("subtract", 2, NUMBERS, operator=op.sub, alias="sub"),
    Case("multiply", 2, operator=op.mul, alias="mul"),
    Case("divide", 2, gives="floating", operator=op.truediv, alias="div"),
    Case("floor_divide", 2, REALS, domain=(1, 9), operator=op.floordiv),
    Case("remainder", 2, REALS, domain=(1, 9), operator=op.mod),
    Case("pow", 2, NUMBERS, epsilons=3, domain=(0.1, 2), operator=op.pow),
    Case("square", takes=NUMBERS),
    Case("reciprocal", gives="floating", domain=POSITIVE),
    Case("negative", takes=NUMBERS, operator=op.neg, alias="neg"),
    Case("positive", operator=op.pos, oracle=np.copy),
    Case("abs", gives="real", operator=abs),
    Case("sign", takes=NUMBERS),
    Case("conj", oracle=whole(np.conj)),
    Case("real", gives="real"),
    Case("imag", gives="real"),
    Case("floor", takes=ORDERED, oracle=whole(np.floor)),
    Case("ceil", takes=ORDERED, oracle=whole(np.ceil)),
    Case("trunc", takes=ORDERED, oracle=whole(np.trunc)),
    Case("round", oracle=whole(np.rint)),
    Case("copysign", 2, ORDERED, "floating"),
    # Between equal zeros the standard gives the second, and NumPy's float16 the first.
    Case(
        "nextafter",
        2,
        ORDERED,
        "floating",
        oracle=lambda a, b: np.where(a == b, b, np.nextafter(a, b)),
    ),
    Case("maximum", 2, ORDERED),
    Case("minimum", 2, ORDERED),
    Case("relu", takes=REALS, oracle=lambda x: np.maximum(x, 0)),
    Case("clip", 3, ORDERED, oracle=lambda x, low, high: np.minimum(np.maximum(x, low), high)),
    Case("where", 3),
    Case("bitwise_and", 2, INTEGRAL, operator=op.and_),
    Case("bitwise_or", 2, INTEGRAL, operator=op.or_),
    Case("bitwise_xor", 2, INTEGRAL, operator=op.xor),
    Case("bitwise_invert", 1, INTEGRAL, operator=op.invert),
    Case("bitwise_left_shift", 2, INTEGERS, domain=(0, 70), operator=op.lshift),
    Case("bitwise_right_shift", 2, INTEGERS, domain=(0, 9), operator=op.rshift),
    *(Case(f"logical_{name}", 2, gives="bool") for name in ("and", "or", "xor")),
    *(Case(name, gives="bool") for name in ("logical_not", "isnan", "isinf", "isfinite")),
    Case("signbit", 1, ORDERED, "bool"),
    comparison("equal", op.eq, "eq", DTYPES),
    comparison("not_equal", op.ne, "ne", DTYPES),
    comparison("less", op.lt, "lt"),
    comparison("less_equal", op.le, "le"),
    comparison("greater", op.gt, "gt"),
    comparison("greater_equal", op.ge, "ge"),
    Case("sqrt", gives="floating", domain=POSITIVE),
    *map(smooth, ["exp", "exp2", "expm1", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh"]),
    *(smooth(name, UNIT) for name in ("asin", "acos", "atanh")),
    *(smooth(name, (2, 9)) for name in ("log", "log2", "log10", "log1p", "acosh", "asinh")),
    smooth("rsqrt", POSITIVE, oracle=lambda x: 1 / np.sqrt(x)),
    smooth("sigmoid", (-2, 2), oracle=lambda x: 1 / (1 + np.exp(-x))),
    smooth("cbrt", takes=ORDERED),
    smooth("erf", takes=ORDERED, oracle=np.vectorize(math.erf, otypes=[float])),
    smooth("atan2", takes=ORDERED, arity=2),
    smooth("hypot", takes=ORDERED, arity=2),
    smooth("logaddexp", POSITIVE, ORDERED, 2),
]
