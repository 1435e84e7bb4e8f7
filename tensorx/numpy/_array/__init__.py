"""The class `ndarray`."""
