"""The `narcp` command."""

import importlib
import logging
import pkgutil
import sys
from collections.abc import Sequence

import narcp_ros
from narcp_ros.cli import commands
from narcp_ros.cli.common import Parser, run_guarded


def build_parser() -> Parser:
    parser = Parser(prog="narcp", description="A language model in a drone's control loop.")
    parser.add_argument("--version", action="version", version=narcp_ros.__version__)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        about = module.__doc__ or ""
        subparser = subparsers.add_parser(found.name, help=about.split("\n")[0], description=about)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    def action() -> int | None:
        logging.basicConfig(format="narcp: %(message)s")
        logging.getLogger("narcp_ros").setLevel(logging.INFO)
        args = build_parser().parse_args(argv)
        status: int | None = args.run(args)
        return status

    return run_guarded("narcp", action)


if __name__ == "__main__":
    sys.exit(main())
