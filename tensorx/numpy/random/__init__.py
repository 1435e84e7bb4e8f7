"""`numpy.random`, with NumPy's numbers for a seed, as the arrays of `tensorx.numpy`."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from numpy.random import *  # noqa: F403
else:
    from .._dispatch.namespace import mirror as _mirror
    from ._generators import (  # noqa: F401
        MT19937,
        PCG64,
        PCG64DXSM,
        SFC64,
        Generator,
        Philox,
        RandomState,
        SeedSequence,
        default_rng,
        shuffle,
    )

    _mirror(globals())
