"""A driver that runs the CUDA kernels on the CPU and checks all they do. See docs/emulator.md."""

from .driver import Emulator
from .errors import CompileError, Violation

__all__ = ["CompileError", "Emulator", "Violation"]
