"""The `narcp` command."""

import importlib
import logging
import pkgutil
import sys
from collections.abc import Sequence

import narcp_ros
from narcp_ros.cli import commands
from narcp_ros.support.console import Parser, run_guarded


def build_parser(wanted: str | None = None) -> Parser:
    """With a known command `wanted`, the others are not imported: a node starts sooner."""
    parser = Parser(prog="narcp", description="A language model in a drone's control loop.")
    parser.add_argument("--version", action="version", version=narcp_ros.__version__)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    names = [found.name for found in pkgutil.iter_modules(commands.__path__)]
    for name in [wanted] if wanted in names else names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        about = module.__doc__ or ""
        subparser = subparsers.add_parser(str(name), help=about.split("\n")[0], description=about)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    def action() -> int | None:
        logging.basicConfig(format="narcp: %(message)s")
        logging.getLogger("narcp_ros").setLevel(logging.INFO)
        words = list(sys.argv[1:] if argv is None else argv)
        args = build_parser(words[0] if words else None).parse_args(words)
        status: int | None = args.run(args)
        return status

    return run_guarded("narcp", action)


if __name__ == "__main__":
    sys.exit(main())
