"""NumPy's interface on tensorx's kernels. Use it as `import tensorx.numpy as np`."""

import typing as _typing

# Each of these gives some of NumPy's functions an implementation.
from . import _algebra, _creation, _elementwise, _shapes, _statistics  # noqa: F401
from ._dispatch import rerun as _rerun  # noqa: F401

if _typing.TYPE_CHECKING:
    from numpy import *  # noqa: F403
else:
    from ._array.ndarray import ndarray  # noqa: F401
    from ._creation.index_tricks import *  # noqa: F403
    from ._dispatch.classes import ndenumerate, nditer, ufunc, vectorize  # noqa: F401
    from ._dispatch.effects import load  # noqa: F401
    from ._dispatch.effects import mark_effects as _mark_effects
    from ._dispatch.namespace import mirror as _mirror

    _mark_effects()
    _mirror(globals())
