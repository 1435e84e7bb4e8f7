"""Argument parsing that the commands share."""

import argparse
import os
from pathlib import Path
from typing import NoReturn

from tensorx._cli.errors import CommandError


class Parser(argparse.ArgumentParser):
    """A parser that raises `CommandError`, so that usage errors are one line like other errors."""

    def error(self, message: str) -> NoReturn:
        raise CommandError(message)


def add_force(parser: argparse._ActionsContainer) -> None:
    """Add `--force`, whose value goes to `require_writable`."""
    parser.add_argument(
        "-f", "--force", action="store_true", help="replace an output file that exists"
    )


def add_keys(parser: argparse.ArgumentParser) -> None:
    """Add `--keys`. Names may hold commas and spaces, so each is an argument of its own."""
    parser.add_argument(
        "--keys", action="extend", nargs="+", metavar="NAME", help="read only these members"
    )


def user_path(text: str) -> Path:
    """Expand `~`, which a shell leaves alone in quotes and after `--json=`."""
    return Path(os.path.expanduser(text))
