"""Compiles kernels with g++, through a cache that processes and checkouts share."""

import fcntl
import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from tensorx._backends.cuda.sources import INCLUDE_FOLDERS, source_files

from .errors import CompileError

NATIVE = Path(__file__).parent / "native"
CACHE = Path(
    os.environ.get("TENSORX_EMULATOR_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tensorx-emulator")
)
KEPT_VERSIONS, KEPT_SECONDS = 4, 3600

COMMON_FLAGS = ["-std=c++20", "-pipe", "-fPIC", "-fvisibility=hidden", "-fno-exceptions"]
RUNTIME_FLAGS = [*COMMON_FLAGS, "-O2", "-shared", "-Wl,--no-as-needed", "-lm"]
# The sanitizers only instrument: the runtime library supplies their hooks.
KERNEL_FLAGS = [
    *COMMON_FLAGS,
    "-O1",
    "-nostdinc",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fno-gnu-unique",
    "-fno-plt",
    "-fno-stack-protector",
    "-fno-asynchronous-unwind-tables",
    "-fsanitize=thread,alignment,bounds-strict,shift,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "--param=tsan-instrument-func-entry-exit=0",
    "-Werror=return-type",
    "-Werror=attributes",
    "-Winvalid-pch",
]
LEADING_INCLUDES = re.compile(r'(?:\s*#include "[^"]+"[ \t]*\n)*')


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def gxx(*arguments, source="", folder=None):
    done = subprocess.run(
        ["g++", *map(str, arguments)], input=source, cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        raise CompileError(f"g++ failed on\n{source}\n{done.stderr[:6000]}")
    return done.stdout


def cached(path, make):
    """Return the path, once `make(draft)` has made it in this process or another."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        lock_path = Path(f"{path}.lock")
        with lock_path.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                    make(Path(scratch, path.name))
                    Path(scratch, path.name).rename(path)
        lock_path.unlink(missing_ok=True)
    return path


@functools.cache
def toolchain():
    """Return the compiler's version, and the flags that depend on the host."""
    macros = gxx("-march=native", "-dM", "-E", "-xc++", "-")
    return gxx("--version"), ["-mfma"] if "__FMA__" in macros else []


def snapshot(kind, files, *settings):
    """Return a folder in the cache with a copy of the files, which later edits cannot reach."""

    def write(draft):
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(text)

    folder = cached(CACHE / f"{kind}-{digest(files, toolchain(), settings)}", write)
    folder.touch()
    versions = sorted(CACHE.glob(f"{kind}-*/"), key=os.path.getmtime)
    for old in versions[:-KEPT_VERSIONS]:
        if time.time() - os.path.getmtime(old) > KEPT_SECONDS:
            shutil.rmtree(old, ignore_errors=True)
    return folder


def native_files():
    return {path.name: path.read_bytes() for path in sorted(NATIVE.iterdir())}


@functools.cache
def runtime_library():
    folder = snapshot("runtime", native_files(), RUNTIME_FLAGS)
    return cached(
        folder / "runtime.so",
        lambda draft: gxx("runtime.cpp", *RUNTIME_FLAGS, "-o", draft, folder=folder),
    )


@functools.cache
def kernel_folder():
    files = native_files()
    for path in source_files():
        root = next(root for root in INCLUDE_FOLDERS if path.is_relative_to(root))
        files[f"include/{path.relative_to(root)}"] = path.read_bytes()
    return snapshot("kernels", files, KERNEL_FLAGS, runtime_library(), Path(__file__).read_bytes())


def compile_kernel(name, source):
    """Return the path of a shared library that holds the kernel."""
    folder = kernel_folder()
    flags = [*KERNEL_FLAGS, *toolchain()[1], "-Iinclude"]
    includes = LEADING_INCLUDES.match(source)[0]
    family = f"family-{digest(includes.split())}.h"

    def precompile(draft):
        (folder / family).write_text(f'#include "dialect.h"\n{includes}')
        gxx(*flags, "-xc++-header", family, "-o", draft, folder=folder)

    def build(draft):
        cached(folder / f"{family}.gch", precompile)
        first_line = includes.count("\n") + 1
        text = (
            f'#include "{family}"\n#line {first_line} "{name}"\n'
            f"{source[len(includes) :]}\nEMULATOR_ENTRY({name})\n"
        )
        unlinked = draft.with_suffix(".o")
        gxx(*flags, "-c", "-xc++", "-", "-o", unlinked, source=text, folder=folder)
        gxx("-shared", "-nostdlib", unlinked, runtime_library(), "-lgcc", "-o", draft)

    return cached(folder / f"{digest(name, source)}.so", build)
