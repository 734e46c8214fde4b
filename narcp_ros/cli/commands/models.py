"""Fetch and compile the models now, so that flying, reading and hearing need no network later."""

import argparse
import logging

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
    for policy in policies:
        logging.getLogger(__name__).info("Preparing %s and its reader.", policy)
        load_pilot(policy)  # loading also builds this machine's kernels
        load_reader(reader_for(policy))
    text = f"Ready without a network: {', '.join(policies)}, the reader and speech."
    emit(args, {"policies": policies, "speech": str(speech)}, text)
