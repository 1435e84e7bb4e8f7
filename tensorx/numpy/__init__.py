"""NumPy's interface on tensorx's kernels. Use it as `import tensorx.numpy as np`."""

import pkgutil as _pkgutil
from importlib import import_module as _import_module

import numpy as _numpy

from ._namespace import mirror as _mirror
from ._ndarray import ndarray as ndarray

# While the modules are being written, each one is found by itself.
for _module in _pkgutil.iter_modules(__path__):
    if _module.name[0] == "_":
        _import_module(f"{__name__}.{_module.name}")

_mirror(globals(), _numpy)
