"""NumPy's interface on tensorx's kernels. Use it as `import tensorx.numpy as np`."""

import typing as _typing

# Each of these gives some of NumPy's functions an implementation.
from . import (  # noqa: F401
    _applying,
    _assignment,
    _calculus,
    _choosing,
    _complex_parts,
    _conversion,
    _correlations,
    _creation,
    _diagonals,
    _dtype_queries,
    _einsum,
    _elementwise,
    _equality,
    _factorisations,
    _fourier,
    _histograms,
    _index_tricks,
    _joining,
    _moments,
    _nan_reductions,
    _norms,
    _overlap,
    _padding,
    _polynomials,
    _positions,
    _products,
    _quantiles,
    _ranges,
    _rearranging,
    _reductions,
    _rerun,
    _sets,
    _solvers,
    _sorting,
    _splitting,
    _strided,
    _taking,
    _ufunc_indexing,
    _ufunc_reductions,
    _ufuncs,
    _views,
)

if _typing.TYPE_CHECKING:
    from numpy import *  # noqa: F403
else:
    from ._classes import ndenumerate, nditer, ufunc, vectorize  # noqa: F401
    from ._effects import load  # noqa: F401
    from ._effects import mark_effects as _mark_effects
    from ._index_tricks import *  # noqa: F403
    from ._namespace import mirror as _mirror
    from ._ndarray import ndarray  # noqa: F401

    _mark_effects()
    _mirror(globals())
