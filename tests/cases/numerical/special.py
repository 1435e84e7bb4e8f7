"""The special functions, and samples as functions of their distributions' parameters."""

from cases.gradients import real

# The gradient of a gamma sample keeps its quantile, which a fixed generator does only for a large
# shape. tests/random/test_distributions.py has the others.
_DRAW = "g = tx.Generator(3); r = tx.random"

CASES = real(
    [(2, 3), (3,)],
    "tx.special.gammaln(a * a + 0.2), tx.special.gammaln(b / 9 - 1.5), tx.special.gammaln(a + 9)",
    "tx.special.digamma(a * a + 0.5), tx.special.digamma(b / 9 - 2.5)",
    "tx.special.erfc(a), tx.special.erfcx(a + 1.5), tx.special.erfinv(b / 3)",
    "tx.special.ndtr(a), tx.special.log_ndtr(a * 2), tx.special.ndtri(b / 5 + 0.5)",
    "tx.special.logit(a / 5 + 0.5), tx.special.expit(a), tx.special.xlogy(a, b + 3)",
    "tx.special.i0(a), tx.special.i1(a), tx.special.i1(b + 1)",
    f"{_DRAW}; r.gamma(g, None, (a + 3) * 1e5, b + 3)[0] / 1e6",
    f"{_DRAW}; a = (a + 3) * 1e5; r.beta(g, None, a, (b + 3) * 1e5)[0], r.dirichlet(g, a)[0]",
    f"{_DRAW}; r.truncated_normal(g, None, a - 3, a + 1, b, b * b + 0.5)[0]",
    f"{_DRAW}; r.truncated_normal(g, None, a, tx.inf, b - 40)[0], r.choice(g, a, 4, axis=1)[0]",
    f"{_DRAW}; a * r.poisson(g, (2, 3), 3)[0], b * r.binomial(g, 3, 4, 0.5)[0]",
)
