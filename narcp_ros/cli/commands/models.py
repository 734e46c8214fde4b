"""Fetch and compile the models now, so that none of them needs a network later."""

import argparse
import logging
from importlib.util import find_spec

from narcp_ros.support.console import add_json_argument, emit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--policy", nargs="+", help="shipped names or bundles' folders (default: all shipped)"
    )
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from narcp_ros.orders.bundle import reader_for
    from narcp_ros.orders.reader import load_reader
    from narcp_ros.orders.speech.compiled import compiled_whisper
    from narcp_ros.policy.bundle import shipped_names
    from narcp_ros.policy.loading import load_pilot

    policies = args.policy or shipped_names()
    speech = compiled_whisper()
    detector = _compiled_detector()
    for policy in policies:
        logging.getLogger(__name__).info("Preparing %s and its reader.", policy)
        load_pilot(policy)  # loading also builds this machine's kernels
        load_reader(reader_for(policy))
    rest = "the reader, speech and the detector" if detector else "the reader and speech"
    text = f"Ready without a network: {', '.join(policies)}, {rest}."
    emit(args, {"policies": policies, "speech": str(speech), "detector": detector}, text)


def _compiled_detector() -> str | None:
    """None without the camera extra."""
    if not find_spec("cv2"):
        return None
    from narcp_ros.perception.detr import compiled_detr

    return str(compiled_detr())
