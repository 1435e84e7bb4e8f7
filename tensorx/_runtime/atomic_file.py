"""Replacing a file so that a crash or a full disk leaves the old one whole."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import BinaryIO

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_replaceable(path: str | os.PathLike[str], overwrite: bool) -> None:
    """A rename asks only the folder's permission, so the file's own is checked here."""
    target = os.path.realpath(path)
    if not os.path.exists(target):
        return
    if not os.path.isfile(target):
        raise OSError(f"{os.fspath(path)!r} is not a regular file")
    if not os.access(target, os.W_OK, effective_ids=True):
        raise PermissionError(errno.EACCES, "The file is write-protected", os.fspath(path))
    if not overwrite:
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), os.fspath(path))


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place and the permissions of `path` if the block ends."""
    target = os.path.realpath(path)  # a link stays a link
    check_replaceable(path, overwrite)
    folder = os.path.dirname(target)
    draft = os.path.join(folder, f".tensorx-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(draft, os.stat(target).st_mode & 0o7777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_replaceable(path, overwrite)  # again, because writing may have taken minutes
        os.replace(draft, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and (error.filename == draft or error.errno in _NO_ROOM):
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        raise
    with contextlib.suppress(OSError):  # not every file system can sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
