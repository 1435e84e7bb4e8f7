"""Output files: checked before the work starts, and written whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tensorx._bench.errors import BenchError
from tensorx._runtime.atomic_file import replacing


def require_writable(path: Path) -> None:
    """Refuse a path that `write_atomically` would fail on."""
    with _blaming(path):
        with suppress(FileNotFoundError):
            path.stat()  # from Python 3.14 the tests below hide errors such as too long a name
        if path.is_dir():
            raise BenchError(f"cannot write {path}: it is a directory")
        if path.exists() and not os.access(path, os.W_OK):
            raise BenchError(f"cannot write {path}: it is read-only")
        if not _is_stream(path):
            tempfile.TemporaryFile(dir=real_path(path).parent).close()


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file, keeping its permissions and any link to it."""
    with _blaming(path):
        if _is_stream(path):
            path.write_bytes(content)
            return
        with replacing(path) as file:
            file.write(content)


def real_path(path: Path) -> Path:
    """Return the file that `path` leads to. Unlike `Path.resolve`, this never raises."""
    return Path(os.path.realpath(path))


def _is_stream(path: Path) -> bool:
    # A device or a pipe must be written to, not replaced.
    return path.exists() and not path.is_file()


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise BenchError(f"cannot write {path}: its directory does not exist") from error
    except OSError as error:
        raise BenchError(f"cannot write {path}: {error.strerror}") from error
