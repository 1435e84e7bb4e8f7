"""How a command ends: one line that names the cause, and an exit status."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tensorx._cli.errors import CommandError
from tensorx._cli.formatting import printable

FAILED = 1
REFUSED = 2
INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 128 + signal.SIGPIPE


def exit_status(command: Callable[[], int]) -> int:
    """Run `command`, turning each expected way to stop into a status."""
    _open_absent_streams()
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()  # a closed pipe must surface here and not at shutdown
    except SystemExit as stop:  # argparse, after --help or --version
        return int(stop.code or 0)
    except CommandError as error:
        print_error(f"error: {error}")
        return REFUSED
    except KeyboardInterrupt:
        print_error("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        _discard_unwritable_output()
        return PIPE_CLOSED
    except OSError as error:
        print_error(f"error: {error}")
        _discard_unwritable_output()
        return REFUSED


@contextmanager
def as_command_errors() -> Iterator[None]:
    """Turn the library's errors about the user's data into one-line command errors."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        raise CommandError(str(error) or "out of memory") from error
    except KeyError as error:
        raise CommandError(error.args[0]) from error


def print_error(message: str) -> None:
    """Write one line to stderr."""
    with suppress(OSError):
        print(f"tensorx: {printable(message)}", file=sys.stderr)


def _open_absent_streams() -> None:
    # After `>&-` the stream is None, and a worker's connection could take its descriptor.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _discard_unwritable_output() -> None:
    # Python flushes again at shutdown, and would report the same failure with a traceback.
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
