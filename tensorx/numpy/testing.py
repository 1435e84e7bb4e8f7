"""`numpy.testing`, for the arrays of `tensorx.numpy`."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from numpy.testing import *  # noqa: F403
else:
    import functools as _functools

    from numpy import testing as _theirs

    # These call a function of the user's, which must get its arguments as they are.
    from numpy.testing import (  # noqa: F401
        assert_no_gc_cycles,
        assert_no_warnings,
        assert_raises,
        assert_raises_regex,
        assert_warns,
    )

    from ._arguments.nesting import map_leaves as _map_leaves
    from ._arguments.values import on_host as _on_host
    from ._dispatch.namespace import mirror as _mirror

    @_functools.wraps(_theirs.assert_equal, assigned=("__name__", "__qualname__", "__doc__"))
    def assert_equal(actual, desired, *arguments, **options):
        __tracebackhide__ = True
        # It looks into dicts, where delegation does not.
        actual, desired = _map_leaves((actual, desired), _on_host)
        return _theirs.assert_equal(actual, desired, *arguments, **options)

    _mirror(globals())
