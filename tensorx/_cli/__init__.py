"""The `tensorx` command. Only this package imports rich and matplotlib.

Keep this file free of imports: benchmark workers run it, and a peer's worker must not load tensorx.
"""
