"""The ufuncs, and the other elementwise functions."""

from . import (  # noqa: F401
    choosing,
    complex_parts,
    dtype_queries,
    equality,
    functions,
    ufunc_indexing,
    ufunc_reductions,
    ufuncs,
)
