"""Give a running policy node an order, and print its read-back. With no words: a console.

It finds the one node that runs on this computer, unless --namespace or ROS_DOMAIN_ID says which.
A refused order ends with status 2. In the console, Ctrl-D leaves the drone flying as it was told.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from narcp_ros import nodes
from narcp_ros.cli.order_console import Listening, OrderConsole
from narcp_ros.orders.speech.sound import Microphone, read_sound
from narcp_ros.orders.speech.voice import Voice
from narcp_ros.support.console import add_json_argument, emit, positive_number, printable
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.presence import find_node

if TYPE_CHECKING:
    from narcp_ros.cli.ears import Ears
    from narcp_ros.inference.tensors import Singles
    from narcp_ros.nodes.speaker import Speaker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", help="the order, in your own words or as a typed line")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--audio", type=Path, metavar="FILE", help="a spoken order: WAV, FLAC, Ogg or MP3")
    add("--listen", action="store_true", help="a console that also takes the microphone")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--check", action="store_true", help="read it back, but do not fly it")
    add("--confirm", action="store_true", help="confirm this order, or the one that is waiting")
    add("--drop", action="store_true", help="drop the order that is waiting to be confirmed")
    add = parser.add_argument
    add("--quiet", action="store_true", help="do not speak the answer to a spoken order")
    add("--namespace", help="of the drone's topics (default: that of the node here, or else /)")
    add("--wait", type=positive_number, default=10.0, help="seconds, for the node (default: 10)")
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    once = args.words or args.audio or args.confirm or args.drop
    if args.listen and (once or args.json or args.check):
        raise NarcpError("--listen opens a console; for one order, give words or --audio alone.")
    if args.words and args.audio:
        raise NarcpError("Give the order in words or by --audio, not both.")
    if (args.words or args.audio) and args.drop:
        raise NarcpError("--drop takes no words; give the new order by itself.")
    if not once and (args.json or args.check):
        raise NarcpError("--json and --check need an order; give its words.")
    voice = Voice(silent=args.quiet or not (args.audio or args.listen))
    _say_once(args, voice) if once else _console(args, voice)


@contextmanager
def _connected(args: argparse.Namespace) -> Iterator[tuple["Speaker", str]]:
    """Also gives a sentence on which node was taken, if it was found on this computer."""
    nodes.require_ros()
    from narcp_ros.nodes.command_node import command_node
    from narcp_ros.nodes.speaker import Speaker

    if found := find_node(args.namespace):
        found.join()
    with command_node(found.namespace if found else args.namespace or "/") as node:
        yield Speaker(node, args.wait), f"Speaking to {found}." if found else ""


def _ears() -> "Ears":
    from narcp_ros.cli.ears import Ears

    return Ears()


def _console(args: argparse.Namespace, voice: Voice) -> None:
    listening = Listening(Microphone(), _ears()) if args.listen else None
    with _connected(args) as (speaker, taken):
        if taken:
            print(taken, file=sys.stderr)
        OrderConsole(speaker, sys.stdin.fileno(), voice, listening).run()


def _say_once(args: argparse.Namespace, voice: Voice) -> None:
    sound = read_sound(args.audio) if args.audio else None
    words, heard = " ".join(args.words) if args.words else None, ""
    with _connected(args) as (speaker, taken):
        try:
            if sound is not None:
                words = _hear(speaker, sound)
                heard = f'Heard "{words}"'
            result, text = _give(speaker, words, args)
        except NarcpError as error:
            voice.say(str(error))
            voice.finish()
            raise NarcpError(
                " ".join(filter(None, (heard, printable(str(error)), taken)))
            ) from None
    if taken:
        print(taken, file=sys.stderr)
    waits = result["awaits_confirmation"]
    shown = printable(text) + " To fly it, run `narcp say --confirm`." * waits
    emit(args, {"heard": words, **result} if heard else result, f"{heard}\n{shown}".lstrip())
    sys.stdout.flush()
    voice.say(text)
    voice.finish()


def _hear(speaker: "Speaker", sound: "Singles") -> str:
    ears = _ears()
    speaker.await_targets()
    heard = ears.words(sound, speaker)
    while (words := heard.chosen()) is None:
        speaker.listen()
    if speaker.stops_by_others:
        raise NarcpError("A stop came while the sound was being heard; give the order again.")
    return words


def _give(
    speaker: "Speaker", words: str | None, args: argparse.Namespace
) -> tuple[dict[str, Any], str]:
    result, text, waiting = {}, "", words is None
    if words is not None:
        reply = speaker.order(words, args.check)
        if reply.reason == "question":
            answered = {"answer": reply.readback, "awaits_confirmation": False, "flying": False}
            return answered, reply.readback
        if not reply.accepted:
            raise NarcpError(reply.readback)
        result = {"order": json.loads(reply.typed), "readback": reply.readback}
        text, waiting = reply.readback, reply.awaits_confirmation
    if waiting and (args.confirm or args.drop):
        answer = speaker.confirm(args.confirm)
        if not answer.success:
            raise NarcpError(answer.message)
        text, waiting = answer.message, False
    flying = not (waiting or args.check or args.drop)
    return {**result, "awaits_confirmation": waiting, "flying": flying}, text
