"""`numpy.linalg` on tensorx's kernels."""

import typing as _typing

from ._dispatch.namespace import mirror as _mirror

if _typing.TYPE_CHECKING:
    from numpy.linalg import *  # noqa: F403

_mirror(globals())
