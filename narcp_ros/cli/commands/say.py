"""Give a running policy node an order, and print its read-back. With no words: a console.

A refused order ends with status 2. In the console, Ctrl-D leaves the drone flying as it was told.
"""

import argparse
import json
import queue
import sys
import threading
from typing import TYPE_CHECKING

from narcp_ros import nodes
from narcp_ros.support.console import add_json_argument, emit, positive_number, printable
from narcp_ros.support.errors import NarcpError

if TYPE_CHECKING:
    from narcp_ros.nodes.speaker import Speaker

MAX_SENT = 4000  # characters; enough for the node to see that text is too long
ANSWERS = {"y": True, "yes": True, "n": False, "no": False}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", help="the order, in your own words or as a typed line")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--check", action="store_true", help="read it back, but do not fly it")
    add("--confirm", action="store_true", help="confirm this order, or the one that is waiting")
    add("--drop", action="store_true", help="drop the order that is waiting to be confirmed")
    add = parser.add_argument
    add("--namespace", default="/", help="of the drone's topics (default: /)")
    add("--wait", type=positive_number, default=10.0, help="seconds, for the node (default: 10)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    once = args.words or args.confirm or args.drop
    if args.words and args.drop:
        raise NarcpError("--drop takes no words; give the new order by itself.")
    if not once and (args.json or args.check):
        raise NarcpError("--json and --check need an order; give its words.")
    nodes.require_ros()
    from narcp_ros.nodes.command_node import command_node
    from narcp_ros.nodes.speaker import Speaker

    with command_node(args.namespace) as node:
        speaker = Speaker(node, args.wait)
        _say_once(speaker, args) if once else _console(speaker)


def _sendable(text: str) -> str:
    """A ROS string cannot hold a NUL, or bytes that are not text."""
    return text[:MAX_SENT].encode(errors="replace").decode().replace("\0", "\x01")


def _say_once(speaker: "Speaker", args: argparse.Namespace) -> None:
    result, text, waiting = {}, "", not args.words
    if args.words:
        reply = speaker.order(_sendable(" ".join(args.words)), args.check)
        if not reply.accepted:
            raise NarcpError(printable(reply.readback))
        result = {"order": json.loads(reply.typed), "readback": reply.readback}
        text, waiting = reply.readback, reply.awaits_confirmation
    if waiting and (args.confirm or args.drop):
        answer = speaker.confirm(args.confirm)
        if not answer.success:
            raise NarcpError(printable(answer.message))
        text, waiting = answer.message, False
    elif waiting:
        text += " To fly it, run `narcp say --confirm`."
    flying = not (waiting or args.check or args.drop)
    emit(args, {**result, "awaits_confirmation": waiting, "flying": flying}, printable(text))


def _console(speaker: "Speaker") -> None:
    """Everything shown comes from narcp/readback, so other people's orders appear too."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def read_lines() -> None:
        for line in sys.stdin.buffer:
            lines.put(line.decode(errors="replace").strip())
        lines.put(None)

    print("Type an order. `stop` acts at once, and Ctrl-D leaves.", file=sys.stderr)
    threading.Thread(target=read_lines, daemon=True).start()
    ended = False
    while not ended or speaker.is_busy():
        for text in speaker.listen():
            print(printable(text), flush=True)
        while not lines.empty():
            if (line := lines.get()) is None:
                ended = True
            elif line.lower() in ANSWERS:
                speaker.send_confirmation(ANSWERS[line.lower()])
            elif line:
                speaker.send_order(_sendable(line))
