"""The CUDA devices. CuPy is imported when one is first asked for."""

from ._cuda_queries import device_count, is_available, is_bf16_supported, synchronize
from ._runtime.hints.attributes import explain_module as _explain_module

__all__ = ["device_count", "is_available", "is_bf16_supported", "synchronize"]

_explain_module(globals())
