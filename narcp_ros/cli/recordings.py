"""What the commands that read a recording share."""

import argparse
from pathlib import Path

from narcp_ros.recordings.formats import BAG_SUFFIXES
from narcp_ros.recordings.source import SOURCE_HELP, parse_source
from narcp_ros.support.errors import NarcpError


def add_recording_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", help=SOURCE_HELP)


def add_output_arguments(parser: argparse.ArgumentParser, default: str, what: str) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path(default), help=f"{what} (default: {default})"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")


def check_output(args: argparse.Namespace) -> None:
    """Refuse to replace a file unasked, or a recording at all."""
    if not args.out.exists():
        return
    source, out = parse_source(args.recording), args.out.resolve()
    inputs = [path.resolve() for path in (source.path, source.target) if path]
    in_bag = out.parent in inputs and (out.name == "metadata.yaml" or out.suffix in BAG_SUFFIXES)
    if out in inputs or in_bag or out.is_dir():
        raise NarcpError(f"{args.out} is a folder or part of the recording; choose another --out.")
    if not args.overwrite:
        raise NarcpError(f"{args.out} already exists; choose another --out, or add --overwrite.")
