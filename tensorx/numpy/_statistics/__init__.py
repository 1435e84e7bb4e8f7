"""Reductions, sorting, sets and statistics."""

from . import (  # noqa: F401
    calculus,
    correlations,
    histograms,
    moments,
    nan_reductions,
    quantiles,
    reductions,
    sets,
    sorting,
)
