"""The options that say where a drone's topics are."""

import argparse
import re

TOPIC = r"~?/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*"


def add_graph_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="/", help="of the drone's topics (default: /)")
    parser.add_argument(
        "--ros-args",
        nargs=argparse.REMAINDER,
        type=_remapping_word,
        default=[],
        help="last: -r OLD:=NEW for each remapped topic; a running policy node tells its own",
    )


def _remapping_word(word: str) -> str:
    if not re.fullmatch(f"-r|--remap|{TOPIC}:={TOPIC}", word, re.ASCII):
        raise argparse.ArgumentTypeError(f"{word!r:.80} is no remapping; write -r OLD:=NEW")
    return word
