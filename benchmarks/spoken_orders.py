"""Spoken orders against the same orders typed, and what sound without an order gives, as JSON.

python benchmarks/spoken_orders.py orders [--orders N] [--voices NAME...]
python benchmarks/spoken_orders.py noise [--clips N]
python benchmarks/spoken_orders.py latency

`orders` needs `pip install piper-tts`, and the others need eSpeak NG.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import sounds

from narcp_ros import load_pilot
from narcp_ros.evaluation.order_scores import OUTCOMES, score_orders
from narcp_ros.evaluation.order_sets import read_cases
from narcp_ros.orders.order import OrderRefused
from narcp_ros.orders.speech.hearing import Hearer
from narcp_ros.orders.speech.sound import prepared
from narcp_ros.orders.speech.voice import spoken_form
from narcp_ros.tools.fly.presence import running_nodes

RATIO_DB = 10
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


def hear(hearer, sound, targets):
    """The words, or None."""
    try:
        return hearer.hear(prepared(sound[:, None], sounds.RATE_HZ), targets)
    except OrderRefused:
        return None


def read(pilot, words, targets, standing=None):
    try:
        return words and pilot.read(words, targets, standing)
    except OrderRefused:
        return None


def judge(case, words, pilot, flown):
    """An order that is not the very meaning is flown, as it may come to the same."""
    if not (order := read(pilot, words, case.targets, case.standing)):
        return "refused" if case.meaning else "obeyed"
    if order == case.meaning or not case.meaning:
        return "obeyed" if case.meaning else "wrong"
    if order not in flown:
        scores = score_orders([replace(case, words=words)], pilot)
        flown[order] = max(OUTCOMES, key=scores.get)
    return flown[order]


def orders(args):
    cases, hearer, pilot = read_cases("test"), Hearer(), load_pilot("classical")
    random.Random(0).shuffle(cases)
    counts, changed = {}, []
    for done, case in enumerate(cases[: args.orders]):
        given, flown, told = {"typed": case.words}, {}, len(changed)
        for voice in args.voices:
            clean = sounds.piper(spoken_form(case.words), voice)
            noise = sounds.rotors(len(clean), np.random.default_rng([case.line, len(clean)]))
            given[f"{voice} clean"] = hear(hearer, clean, case.targets)
            noisy = sounds.mixed(clean, noise, RATIO_DB)
            given[f"{voice} rotors"] = hear(hearer, noisy, case.targets)
        outcomes = {way: judge(case, words, pilot, flown) for way, words in given.items()}
        for way, outcome in outcomes.items():
            counts.setdefault(way, Counter(dict.fromkeys(OUTCOMES, 0)))[outcome] += 1
            if outcome != outcomes["typed"]:
                changed.append([way, outcome, case.words, given[way]])
        # So that a run that is cut short still tells.
        print(done + 1, json.dumps([counts, changed[told:]]), file=sys.stderr)
    return {"counts": counts, "unlike_typed": changed}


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
        heard = list(filter(None, (hear(hearer, clip, TARGETS) for clip in clips)))
        flown = [words for words in heard if read(pilot, words, TARGETS)]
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
            print(hear(hearer, sound, TARGETS), file=console.stdin, flush=True)
            while not (line := console.stdout.readline()).startswith("Circling"):
                assert line and not line.startswith("Refused"), line
            seconds.append(time.monotonic() - started_s)
        console.communicate()
        flown = json.loads(flight.communicate()[0])
    timed = {"p50_s": np.median(seconds[1:]), "max_s": max(seconds[1:])}
    return {**timed, **{key: flown[key] for key in ("fresh_share", "missed_deadlines")}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {part.__name__: part for part in (orders, noise, latency)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("--orders", type=int, default=200, help="drawn from the test set")
    parser.add_argument("--voices", nargs="+", choices=sounds.PIPER_VOICES)
    parser.add_argument("--clips", type=int, default=20, help="of each kind of noise")
    parser.set_defaults(voices=list(sounds.PIPER_VOICES))
    args = parser.parse_args()
    print(json.dumps(parts[args.part](args), indent=1))


if __name__ == "__main__":
    main()
