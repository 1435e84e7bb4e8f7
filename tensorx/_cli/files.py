"""Output files: checked before the work starts, and written whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tensorx._cli.errors import CommandError
from tensorx._runtime.atomic_file import check_replaceable, replacing


def require_writable(path: Path, force: bool) -> None:
    """Raise if `path` cannot be written, or if it exists and `force` is false."""
    with _reporting_write_errors(path):
        with suppress(FileNotFoundError):
            path.stat()  # from Python 3.14 the tests below hide errors such as too long a name
        if path.is_dir():
            raise CommandError(f"cannot write {path}: it is a directory")
        if not _is_stream(path):
            check_replaceable(path, force)
            tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
        elif not os.access(path, os.W_OK):
            raise CommandError(f"cannot write {path}: it is write-protected")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the file, keeping its permissions and any link to it."""
    with _reporting_write_errors(path):
        if _is_stream(path):
            path.write_bytes(content)
            return
        with replacing(path) as file:
            file.write(content)


def is_same(path: Path, other: Path | None) -> bool:
    """Return whether both lead to one file, which need not exist."""
    return other is not None and os.path.realpath(path) == os.path.realpath(other)


def _is_stream(path: Path) -> bool:
    # A device or a pipe must be written to, not replaced.
    return path.exists() and not path.is_file()


@contextmanager
def _reporting_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise CommandError(f"cannot write {path}: its directory does not exist") from error
    except FileExistsError as error:
        raise CommandError(f"{path} exists; pass --force to replace it") from error
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from error
