"""NumPy's interface on tensorx's kernels. Use it as `import tensorx.numpy as np`."""

import pkgutil as _pkgutil
import typing as _typing
from importlib import import_module as _import_module

# While the modules are being written, each one is found by itself.
for _module in _pkgutil.iter_modules(__path__):
    if _module.name[0] == "_":
        _import_module(f"{__name__}.{_module.name}")

if _typing.TYPE_CHECKING:
    from numpy import *  # noqa: F403
else:
    from ._classes import nditer, ufunc, vectorize  # noqa: F401
    from ._effects import load  # noqa: F401
    from ._effects import mark_effects as _mark_effects
    from ._index_tricks import *  # noqa: F403
    from ._namespace import mirror as _mirror
    from ._ndarray import ndarray  # noqa: F401

    _mark_effects()
    _mirror(globals())
