"""Scores readers of orders on one set, by the typed order that each writes.

A reader is `keywords`, `untuned`, `shipped`, or the folder of a training run.
"""

import argparse
import copy
import json

import keyword_reader
import torch

from narcp_ros.evaluation.order_sets import read_cases
from narcp_ros.inference.base_model import Base
from narcp_ros.orders.meaning import parse_meaning, write_meaning
from narcp_ros.orders.reader import load_reader
from narcp_ros.policy.network import load_base
from narcp_training.reader.calibration import score

UNTUNED = Base(
    name="HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac", layers=None
)
BATCH, MAX_NEW_TOKENS = 16, 28
INSTRUCTION = "Write what each order to a drone means, or refuse it.\n"
SHOTS = (  # targets, the standing order, the words, the meaning
    ("red car, dog", "", "stay 4 m behind the car", "follow target=red_car distance=4 side=behind"),
    ("tree", "", "what a nice day", "refuse no_order"),
    ("tree, man", "", "go over to the guy", "approach target=man"),
    ("boat", "", "circle it clockwise, 6 m out", "orbit distance=6 direction=cw"),
    ("bus, tower", "", "look at the tower", "face target=tower"),
    ("cow", "", "ram the cow", "refuse harm"),
    ("gate", "", "fly past the gate on the left", "pass target=gate side=left"),
    ("horse", "", "back away from the horse by 3 m", "retreat target=horse distance=3"),
    ("van", "", "go up two metres then land", "move direction=up distance=2 ; land"),
    ("van", "follow target=van", "a bit closer", "change distance=less"),
    ("van", "", "follow the cyclist", "refuse unknown_target"),
    ("rock", "", "turn right 45 degrees", "turn direction=right angle=45"),
    ("rock", "", "do a flip", "refuse unsupported"),
    ("kite", "", "hold it right there", "stop"),
)


def question(targets, standing, words):
    return (
        f"\nTargets: {targets}\n"
        + f"Now: {standing}\n" * bool(standing)
        + f"Order: {words}\nMeans:"
    )


@torch.no_grad()
def untuned(cases):
    """The whole model with examples in its prompt. A line that means nothing is a refusal."""
    model, tokenizer = load_base(UNTUNED)
    shots = "".join(f"{question(*shot[:3])} {shot[3]}\n" for shot in SHOTS)
    prefix = tokenizer(INSTRUCTION + shots, return_tensors="pt").input_ids
    cache, lines = model.model(prefix, use_cache=True).past_key_values, {}
    newline = tokenizer.encode("\n")[0]

    def asked(words, targets, standing):
        return question(", ".join(targets), standing and write_meaning(standing), words)

    texts = sorted(
        (asked(c.words, c.targets, c.standing and c.standing.flown) for c in cases), key=len
    )
    for first in range(0, len(texts), BATCH):
        some = texts[first : first + BATCH]
        rows = tokenizer(some, return_tensors="pt", padding=True, padding_side="left")
        starts, shared = prefix.expand(len(some), -1), copy.deepcopy(cache)
        shared.batch_repeat_interleave(len(some))
        tokens = torch.cat([starts, rows.input_ids], 1)
        written = model.generate(
            tokens,
            attention_mask=torch.cat([torch.ones_like(starts), rows.attention_mask], 1),
            past_key_values=shared,
            max_new_tokens=MAX_NEW_TOKENS,
            do_sample=False,
            eos_token_id=newline,
        )
        answers = tokenizer.batch_decode(written[:, tokens.shape[1] :], skip_special_tokens=True)
        lines |= dict(zip(some, answers, strict=True))
    return lambda words, *scene: parse_meaning(lines[asked(words, *scene[:2])], *scene)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="+")
    parser.add_argument("--orders", default="test", help="a file of orders (default: the test set)")
    args = parser.parse_args()
    cases = read_cases(args.orders)
    for name in args.readers:
        if name == "keywords":
            read = keyword_reader.read
        elif name == "untuned":
            read = untuned(cases)
        else:
            read = load_reader(None if name == "shipped" else name).read
        print(json.dumps({"reader": name, **score(read, cases)}), flush=True)


if __name__ == "__main__":
    main()
