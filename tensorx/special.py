"""Special functions of real numbers, under SciPy's names.

They are elementwise, and give floats for integers. Each has derivatives of every order.
"""

from ._ops.exponential import erf
from ._ops.special import (
    digamma,
    erfc,
    erfcx,
    erfinv,
    expit,
    gammaln,
    i0,
    i1,
    log_ndtr,
    logit,
    ndtr,
    ndtri,
    xlogy,
)
from ._runtime.hints.attributes import explain_module as _explain_module

__all__ = [
    "digamma",
    "erf",
    "erfc",
    "erfcx",
    "erfinv",
    "expit",
    "gammaln",
    "i0",
    "i1",
    "log_ndtr",
    "logit",
    "ndtr",
    "ndtri",
    "xlogy",
]

_explain_module(globals())
