"""Where pickles look for the function that finds a device."""

from .._core import as_device as as_device
