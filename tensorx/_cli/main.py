"""The entry point of the `tensorx` command."""

from collections.abc import Sequence

import tensorx
from tensorx._cli import convert, info, inspect
from tensorx._cli.arguments import Parser
from tensorx._cli.bench import command as bench
from tensorx._cli.exits import exit_status

_COMMANDS = {"bench": bench, "info": info, "inspect": inspect, "convert": convert}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    return exit_status(lambda: _dispatch(argv))


def build_parser() -> Parser:
    parser = Parser(
        prog="tensorx", description="Measure tensorx, and look into or convert files of tensors."
    )
    parser.add_argument("--version", action="version", version=f"tensorx {tensorx.__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
        )
    return parser


def _dispatch(argv: Sequence[str] | None) -> int:
    parser = build_parser()
    options = parser.parse_args(argv)
    if options.command is None:
        parser.print_help()
        return 0
    return int(_COMMANDS[options.command].run(options))
