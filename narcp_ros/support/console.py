"""What the commands share: error handling, option types and output."""

import argparse
import io
import json
import math
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from narcp_ros.support.errors import NarcpError

BAD_INPUT = 2
INTERRUPTED = 130
READER_GONE = 141


class Parser(argparse.ArgumentParser):
    """Reports a bad option in one line, like every other bad input."""

    def error(self, message: str) -> NoReturn:
        raise NarcpError(f"{message}; see `{self.prog} --help`.")


def run_guarded(program: str, action: Callable[[], int | None]) -> int:
    """Run a command, turning what a user can mend into one line and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack the letters of users' text
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = action() or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as after `| head`; without this, Python complains again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return READER_GONE
    except NarcpError as error:
        message = str(error)
    except OSError as error:
        if error.filename is None:
            raise
        message = f"{error.filename}: {error.strerror}; check the path and its permissions."
    except KeyboardInterrupt:
        return INTERRUPTED
    print(f"{program}: {' '.join(message.splitlines())}", file=sys.stderr)
    return BAD_INPUT


def positive_number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"needs a positive number, not {text!r}")
    return value


def whole_number(minimum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"needs a whole number from {minimum}, not {text!r}")
        return int(text)

    return parse


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object and no more")


def emit(args: argparse.Namespace, result: dict[str, Any], text: str) -> None:
    """Print a command's result. Progress and warnings belong on standard error."""
    print(json.dumps(result, allow_nan=False) if args.json else text)


def printable(text: str) -> str:
    """Text from outside, kept from acting as a terminal's control codes."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
