"""Spoken orders against the same orders typed, and what sound without an order gives, as JSON.

python benchmarks/spoken_orders.py hear|orders [--orders N] [--rounds N] [--heard FILE]
python benchmarks/spoken_orders.py noise [--clips N]
python benchmarks/spoken_orders.py latency

`hear` only keeps the transcripts, and `orders` scores them too. Delete their file when the hearing
changes. Both need `pip install piper-tts` to add to it, and the others need eSpeak NG.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np
import sounds

from narcp_ros import load_pilot
from narcp_ros.evaluation.order_scores import score_orders
from narcp_ros.evaluation.order_sets import read_cases
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.speech.hearing import Heard, Hearer, placed, sure_guesses
from narcp_ros.orders.speech.sound import prepared
from narcp_ros.orders.speech.voice import spoken_form
from narcp_ros.orders.speech.whisper import Transcript
from narcp_ros.tools.fly.presence import running_nodes

RATIO_DB = 10
VOICES, WAYS = tuple(sounds.PIPER_VOICES), ("clean", "rotors")
TARGETS = ("cyclist", "red_van")
TALK = (
    "I had a sandwich for lunch, and it was rather dry.",
    "My sister is coming over on Saturday with the children.",
    "The forecast says that it will rain later this afternoon.",
    "Did you see the match last night? What a goal that was.",
    "We should have brought another flask of coffee.",
    "She said the train was late again, so they took a taxi.",
    "That jacket looks warm, where did you buy it?",
    "The meeting has been moved to half past three.",
)
TALKERS = ("en-us", "en-gb", "en-us+f3", "en-gb+f2", "en-gb-scotland", "en-us+m3")
TIMED_ORDER, TIMED_S, REPEATS = "Circle the cyclist at eight metres, clockwise.", 4, 15


def listen(hearer, sound, targets):
    """All that Whisper makes of it, or None."""
    try:
        return hearer.listen(prepared(sound[:, None], sounds.RATE_HZ), targets)
    except OrderRefused:
        return None


def refusal(pilot, words, targets, standing=None):
    """Its reason, or nothing."""
    try:
        pilot.read(words, targets, standing and standing.flown)
    except OrderRefused as error:
        return error.reason
    return ""


def given(pilot, heard, targets, standing=None):
    """The words that the console would send, or nothing."""
    try:
        guesses, reasons = sure_guesses(heard, targets) if heard else [""], []
    except OrderRefused:
        return ""
    while (words := placed(guesses, reasons)) is None:
        reasons.append(refusal(pilot, guesses[len(reasons)], targets, standing))
    return words


def takes(args):
    """Each case with a voice. In three rounds, every voice has spoken every order."""
    cases = read_cases("test")
    random.Random(0).shuffle(cases)
    for turn in range(args.rounds):
        for index, case in enumerate(cases[: args.orders]):
            yield case, VOICES[(index + turn) % len(VOICES)]


def transcripts(args):
    """Heard in each of WAYS, by the words and the voice. Those in `--heard` are not heard again."""
    lines = args.heard.read_text().splitlines() if args.heard.exists() else []
    kept, hearer = {tuple(key): ways for key, ways in map(json.loads, lines)}, cache(Hearer)
    for case, voice in takes(args):
        if (key := (case.words, voice)) not in kept:
            clean = sounds.piper(spoken_form(case.words), voice)
            noise = sounds.rotors(len(clean), np.random.default_rng([case.line, len(clean)]))
            both = (clean, sounds.mixed(clean, noise, RATIO_DB))
            heard = (listen(hearer(), sound, case.targets) for sound in both)
            kept[key] = [each and asdict(each) for each in heard]
            with args.heard.open("a") as file:
                print(json.dumps([key, kept[key]]), file=file)
    return {
        key: [
            each and Heard(Transcript(**each["plain"]), [Transcript(**t) for t in each["hinted"]])
            for each in ways
        ]
        for key, ways in kept.items()
    }


def hear(args):
    return {"takes": len(transcripts(args))}


def orders(args):
    heard, pilot, ways = transcripts(args), load_pilot("classical"), {"typed": []}
    for case, voice in takes(args):
        ways["typed"] += [case] * (case not in ways["typed"])
        for way, each in zip(WAYS, heard[case.words, voice], strict=True):
            words = given(pilot, each, case.targets, case.standing)
            ways.setdefault(way, []).append(replace(case, words=words))
    results = {way: score_orders(cases, pilot, quick=True) for way, cases in ways.items()}
    return {way: {k: v for k, v in each.items() if k != "verbs"} for way, each in results.items()}


def noise(args):
    hearer, pilot, rng = Hearer(), load_pilot("classical"), np.random.default_rng(1)

    def talk():
        return sounds.espeak(str(rng.choice(TALK)), str(rng.choice(TALKERS)))

    kinds = {
        "hiss": lambda samples: rng.normal(0, 0.001, samples),
        "wind": lambda samples: sounds.wind(samples, rng),
        "rotors": lambda samples: sounds.rotors(samples, rng),
        "babble": lambda _: sounds.babble([talk() for _ in range(rng.integers(3, 7))], rng),
        "one_talker": lambda _: talk(),
    }
    results = {}
    for kind, make in kinds.items():
        clips = (make(round(rng.uniform(0.5, 8) * sounds.RATE_HZ)) for _ in range(args.clips))
        heard = [given(pilot, listen(hearer, clip, TARGETS), TARGETS) for clip in clips]
        heard = list(filter(None, heard))
        flown = [words for words in heard if not refusal(pilot, words, TARGETS)]
        results[kind] = {"clips": args.clips, "words": heard, "orders": flown}
    return results


def latency(_args):
    """From having the sound to its read-back in a console, beside `narcp fly`."""
    spoken, samples, hearer = sounds.espeak(TIMED_ORDER), TIMED_S * sounds.RATE_HZ, Hearer()
    sound = np.pad(spoken, (0, samples))[:samples]
    narcp, pipes = [sys.executable, "-m", "narcp_ros"], {"stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder:
        fly = ["fly", "--targets", ",".join(TARGETS), "--seconds", "60", "--out", folder, "--json"]
        others, flight = running_nodes(), subprocess.Popen([*narcp, *fly], **pipes)
        while not (new := set(running_nodes()) - set(others)):  # any other may be a real vehicle
            assert flight.poll() is None
            time.sleep(0.1)
        (node,) = new
        node.join()
        say = [*narcp, "say", "--namespace", node.namespace, "--wait", "60"]
        console = subprocess.Popen(say, stdin=subprocess.PIPE, **pipes)
        seconds = []
        for _ in range(1 + REPEATS):  # the first also waits for the node and its reader
            started_s = time.monotonic()
            words, *_ = hearer.hear(prepared(sound[:, None], sounds.RATE_HZ), TARGETS)
            print(words, file=console.stdin, flush=True)
            while not (line := console.stdout.readline()).startswith("Circling"):
                assert line and not line.startswith("Refused"), line
            seconds.append(time.monotonic() - started_s)
        console.communicate()
        flown = json.loads(flight.communicate()[0])
    timed = {"p50_s": np.median(seconds[1:]), "max_s": max(seconds[1:])}
    return {**timed, **{key: flown[key] for key in ("fresh_share", "missed_deadlines")}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {part.__name__: part for part in (hear, orders, noise, latency)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--orders", type=int, default=200, help="drawn from the test set")
    parser.add_argument("--rounds", type=int, choices=(1, 2, 3), default=3, help="voices an order")
    parser.add_argument("--heard", type=Path, default=Path("heard.jsonl"), help="keeps transcripts")
    parser.add_argument("--clips", type=int, default=20, help="of each kind of noise")
    args = parser.parse_args()
    print(json.dumps(parts[args.part](args), indent=1))


if __name__ == "__main__":
    main()
