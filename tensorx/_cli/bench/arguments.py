"""The options that `tensorx bench` shares with the scripts in benchmarks/."""

import argparse
import re
from functools import partial

from tensorx._cli.bench.libraries import CUDA_PEERS, PEERS
from tensorx._cli.bench.sizes import NAMED_SIZES, format_size
from tensorx._cli.errors import CommandError

_MAX_THREADS = 4096


def add_filters(parser: argparse.ArgumentParser) -> None:
    """Add `--op`, `--dtype` and `--size`, whose values go to `select_cases`."""
    named = ", ".join(f"{name} ({format_size(size)})" for name, size in NAMED_SIZES.items())
    group = parser.add_argument_group("filters (each takes a list, with commas or spaces)")
    for flag, text in {
        "--op": "groups (reduce), operations (add, sum.rows, tiny/add) or patterns ('*.rows')",
        "--dtype": "dtypes (float32 or f32), or all, in place of each operation's usual ones",
        "--size": f"{named} or element counts (5000, 4M), in place of the usual sizes",
    }.items():
        group.add_argument(flag, action=_Words, nargs="+", default=[], help=text)


def add_peers(parser: argparse.ArgumentParser, default: tuple[str, ...] = PEERS) -> None:
    """Add `--peers`."""
    parser.add_argument(
        "--peers",
        type=partial(peers_on, "cpu"),
        default=default,
        metavar="LIST",
        help=f"some of {','.join(PEERS)}, or none (default: {','.join(default)})",
    )


def add_device_and_peers(parser: argparse.ArgumentParser) -> None:
    """Add `--device`, and a `--peers` whose value goes to `peers_on`."""
    parser.add_argument(
        "--device", type=_device_name, default="cpu", help="cpu (the default), cuda or cuda:N"
    )
    parser.add_argument(
        "--peers",
        metavar="LIST",
        help=f"some of {','.join(PEERS)} (on CUDA, of {','.join(CUDA_PEERS)}), or none",
    )


def peers_on(device: str, text: str | None) -> tuple[str, ...]:
    """Return the peers that `text` names, or without it all that run on the device."""
    known = PEERS if device == "cpu" else CUDA_PEERS
    if text is None:
        return known
    names = {"torch" if name == "pytorch" else name for name in _split(text.lower())}
    if names != {"none"} and not (names and names <= set(known)):
        raise CommandError(
            f"argument --peers: {text!r} is not a list of {', '.join(known)}, or none, "
            f"which are the choices on {device}"
        )
    return tuple(name for name in known if name in names)


def add_threads(parser: argparse.ArgumentParser) -> None:
    """Add `--threads`."""
    parser.add_argument(
        "--threads",
        type=_thread_count,
        metavar="N",
        help="threads for every library (default: each library's own choice)",
    )


class _Words(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        words = _split(" ".join(values) if isinstance(values, list) else "")
        if not words:
            raise argparse.ArgumentError(self, "the list is empty")
        setattr(namespace, self.dest, [*getattr(namespace, self.dest), *words])


def _split(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _device_name(text: str) -> str:
    match = re.fullmatch(r"cpu|cuda(?::([0-9]{1,9}))?", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not cpu, cuda or such as cuda:1")
    return "cpu" if match[0] == "cpu" else f"cuda:{int(match[1] or 0)}"


def _thread_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MAX_THREADS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count from 1 to {_MAX_THREADS}")
    return int(text)
