"""Compiles kernels with NVRTC, and keeps the results on disk.

CuPy's own route flushes subnormals to zero, and its cache does not see a header change.
"""

from __future__ import annotations

import functools
import hashlib
import os
import tempfile
import threading
from pathlib import Path
from typing import Any

from ..._runtime.atomic_file import replacing
from .driver import INSTALL
from .sources import INCLUDE_FOLDERS, source_files

OPTIONS = ("--std=c++20", "--device-as-default-execution-space", "--fmad=false", "--ftz=false")
_OLDEST = (12, 3)  # the first with __builtin_bit_cast
_LOADING = threading.Lock()


@functools.cache
def _loaded() -> Any:
    try:
        from cupy_backends.cuda.libs import nvrtc

        version = nvrtc.getVersion()
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(f"cannot load CUDA's NVRTC library: {INSTALL}") from error
    if version < _OLDEST:
        raise RuntimeError(f"NVRTC {version[0]}.{version[1]} is older than 12.3: {INSTALL}")
    return nvrtc


def _library() -> Any:
    """CuPy loads NVRTC at the first call, and two first calls at once can fail."""
    with _LOADING:
        return _loaded()


def compile_source(source: str, architecture: int, *extra_options: str) -> tuple[bytes, str]:
    """Return the code and the compiler's log. A card that is newer than NVRTC gets PTX."""
    nvrtc = _library()
    known = nvrtc.getSupportedArchs()
    if architecture < max(70, min(known)):
        raise RuntimeError(
            f"cannot compile for sm_{architecture}: tensorx needs sm_70 or later with the extra "
            "cuda12, and sm_75 or later with cuda13"
        )
    native = architecture in known
    nearest = max(each for each in known if each <= architecture)
    target = f"--gpu-architecture={'sm' if native else 'compute'}_{nearest}"
    includes = [f"-I{folder}" for folder in INCLUDE_FOLDERS]
    program = nvrtc.createProgram(source, "kernel.cu", (), ())
    try:
        nvrtc.compileProgram(program, (*OPTIONS, target, *includes, *extra_options))
        code = nvrtc.getCUBIN(program) if native else nvrtc.getPTX(program)
        return code + b"\0", nvrtc.getProgramLog(program)  # CuPy drops the last byte
    except nvrtc.NVRTCError:
        raise RuntimeError(f"NVRTC refused\n{source}\n{nvrtc.getProgramLog(program)}") from None
    finally:
        nvrtc.destroyProgram(program)


@functools.cache
def _toolchain_digest() -> str:
    texts = [path.read_bytes() for path in source_files()]
    return hashlib.sha256(repr((_library().getVersion(), OPTIONS, texts)).encode()).hexdigest()


def cache_folder() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = os.environ.get("TENSORX_CACHE_DIR") or os.path.join(shared, "tensorx")
    return Path(os.path.expanduser(folder))


@functools.cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tensorx-")


def _store(path: Path, code: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(code)
    return path


def compiled_file(source: str, architecture: int) -> Path:
    """Return the path of the source's code, which is compiled unless the cache has it."""
    key = repr((_toolchain_digest(), architecture, source))
    path = cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.cubin"
    if os.path.isfile(path):
        return path
    code, _ = compile_source(source, architecture)
    try:
        return _store(path, code)
    except OSError:  # a read-only home or a full disk costs only a compilation in each process
        return _store(Path(_private_folder().name, path.name), code)
