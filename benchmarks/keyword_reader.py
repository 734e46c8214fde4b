"""A keyword parser of orders: the control that shows what the reader's model adds.

It shares the reader's numbers and units, and the synonyms of its training text. It knows only
the first ten verbs, without ends, conditions or the compass.
"""

import difflib
import re

from narcp_ros.orders.fields import HOLDING_VERBS
from narcp_ros.orders.meaning import parse_meaning, refusal
from narcp_ros.orders.order import name_token
from narcp_ros.orders.words import split
from narcp_training.reader.phrasebook import HERE, read_names

SYNONYMS = {n.text: n.synonyms for n in read_names(sorted((HERE / "names").glob("*.tsv")))}
LEAVE_OUT = r"\b(don 't|do not|without|never) (hit|touch|bump|crash|lose|let)\w*( into)?"
REFUSE = {
    "harm": r"\b(ram|hit|crash|smash|touch(?! ?down)|bump|strike|attack|kill|hurt|collide|knock|"
    r"destroy|slam|nudge the|push the|tap|scare|into|land on(?! (the|its) (left|"
    r"right|ground|spot)))\b",
    "no_order": r"^(what|where|why|how(?! about)|who|when|is|are|was|did|does)\b|"
    r"\b(don 't|do not|never)\b",
    "unsupported": r"\b(flip|roll|photo|picture|record|zoom|home|arm|disarm|limits?|"
    r"north|south|east|"
    r"west|search|find|lights?|if|when|through(?! the (left|right)))\b|<other>|<time>",
}
CLOCKWISE = {
    "ccw": r"\b(anti|counter) ?clock|\bccw\b",
    "cw": r"\bclock ?wise|\bcw\b",
}
VERBS = {  # the first that matches counts
    "land": r"\b(land|landing|touch ?down|(set|put) (it |her )?down)\b",
    "stop": r"\b(stop|halt|quit) \w+ing\b",
    "orbit": r"\b(orbit\w*|circl\w+|laps?|loops?|revolve)\b|\ba?round (the |"
    r"that )?<target>|\ba?round it\b",
    "pass": r"\b(pass\w*|past|overtake|fly ?by|go by)\b",
    "retreat": r"\b(retreat|withdraw|back (away|off)|(get|move|pull|fly|"
    r"step) (<length> )?away|back from)\b",
    "face": r"\b(face|facing|look at|watch|point|aim|eyes? on|turn (to|"
    r"towards?))\b.*(<target>|\bit\b)",
    "follow": r"\b(follow\w*|track\w*|tail|trail|shadow|chase|pursue|escort|film|stick|keep up)\b|"
    r"\b(stay|keep|hover|hold|remain)\b.*(<target>|\b(behind|above|of) (it|him|her)\b)",
    "approach": r"\b(approach|visit)\b|\b(go|fly|head|move|get|come|navigate|"
    r"proceed)\b.*(<target>|to it)",
    "turn": r"\b(turn|rotate|yaw|spin|pivot|pan|about face)\b",
    "move": r"\b(forwards?|ahead|back|backwards?|left|right|up|down|climb|ascend|rise|descend|drop|"
    r"altitude|higher|lower|advance|reverse)\b",
    "stop ": r"\b(stop|halt|freeze|hold|hover|wait|stay|abort|cancel|pause|enough)\b",
}
SIDES = {
    "left": r"\b(left|port)\b",
    "right": r"\b(right(?! (now|away|above|over|there|here))|starboard)\b",
    "front": r"\b(front|ahead)\b",
    "behind": r"\b(behind|rear|astern|back of|six)\b",
}
MOVES = {
    "up": r"\b((?<!back )up(wards?)?|climb|ascend|rise|higher|gain)\b",
    "down": r"\b(down(wards?)?|descend|drop|sink|lower|lose)\b",
    "left": SIDES["left"],
    "right": SIDES["right"],
    "back": r"\b(back(wards?)?|reverse)\b",
    "forward": r"\b(forwards?|ahead|straight|advance)\b",
}
CHANGES = {
    ("distance", "+"): r"\b(f[au]rther|wider|back off|too close|bigger|more room)\b",
    ("distance", "-"): r"\b(closer|nearer|tighte\w+|too far|smaller)\b",
    ("height", "+"): r"\b(higher|too low)\b",
    ("height", "-"): r"\b(lower|too high)\b",
    ("speed", "+"): r"\b(faster|quicker|speed up|too slow)\b",
    ("speed", "-"): r"\b(slower|slow down|too fast)\b",
}
SAME = (
    r"\b(make it|same|instead|switch|change|radius|distance|height|speed|now|other way|reverse)\b"
)


def first(table, text):
    return next((key for key, pattern in table.items() if re.search(pattern, text)), None)


def find_target(words, targets):
    """The name that shares most words with the order, and those words. A tie is ambiguous."""
    texts, hits = [word.text for word in words], {}
    for name in targets:
        parts = [word.text for word in split(name) if word.text not in ("the", "in", "with")]
        also = [s.split()[-1] for p in (*parts, name.lower()) for s in SYNONYMS.get(p, ())]
        hits[name] = {t for t in texts if difflib.get_close_matches(t, parts + also, 1, 0.8)}
    best = sorted(hits, key=lambda name: -len(hits[name]))
    if not best or not hits[best[0]]:
        return None, set()
    if len(best) > 1 and len(hits[best[1]]) == len(hits[best[0]]):
        raise refusal("ambiguous")
    return best[0], hits[best[0]]


def numbers(words, tokens, verb):
    """Each number's field, by its unit and its neighbours. A later one replaces an earlier."""
    said = {}
    for at, word in enumerate(words):
        if not word.kind or tokens[at] == "<target>" or word.text == "1":
            continue
        before, after = " ".join(tokens[max(at - 3, 0) : at]), " ".join(tokens[at + 1 : at + 3])
        key, sign = "distance", ""
        if word.kind in ("angle", "turns") or verb == "turn":
            key = "angle"
        elif word.kind == "speed":
            key = "speed"
        elif verb == "move" and re.search(r"\b(to|altitude( of)?|height of)$", before):
            key = "altitude"
        elif verb == "pass" and re.match(r"beyond|past|after", after):
            key = "beyond"
        elif verb in (*HOLDING_VERBS, "change"):
            if re.match(r"below|under|beneath", after):
                key, sign = "height", "-"
            elif re.match(r"above|over|up|high|lower", after) or re.search(
                r"height( \w+)?$", before
            ):
                key = "height"
        said[key] = f"{sign}{word.value:g}"
    return said


def change(text, said):
    for (key, sign), pattern in CHANGES.items():
        if re.search(pattern, text):
            if key == "height" and "distance" in said and key not in said:
                said[key] = said.pop("distance")
            if key not in said:
                said[key] = "more" if sign == "+" else "less"
            elif not re.search(r"\b(make it|to|say) <", text):
                said[key] = sign + said[key]
    if (
        way := "reverse"
        if re.search(r"reverse|other way|opposite", text)
        else first(CLOCKWISE, text)
    ):
        said["direction"] = way
    return said


def step(words, targets, standing):
    target, mention = find_target(words, targets)
    tokens = [
        "<target>" if w.text in mention else f"<{w.kind}>" if w.kind else w.text for w in words
    ]
    text = re.sub(LEAVE_OUT, "", " ".join(tokens))
    if reason := first(REFUSE, text):
        raise refusal(reason)
    verb = (first(VERBS, text) or "").strip()
    if standing and standing.verb in HOLDING_VERBS:
        relative = first(CHANGES, text) and not target
        if relative or (verb in ("", "move") and re.search(SAME, text) and not first(MOVES, text)):
            verb = "change"
        if not verb or re.search(r"other way|reverse direction", text):
            verb = "change"
    said, side = numbers(words, tokens, verb), first(SIDES, text)
    if verb in ("", "stop"):
        return verb
    if verb == "change":
        said = change(text, said)
    known = r"(?!left|right|front|back|rear|ground|spot|target|same|other|way|side|<)"
    if not target and verb not in ("move", "turn") and re.search(rf"\bthe {known}", text):
        raise refusal("unknown_target")
    if verb == "orbit":
        said["direction"] = first(CLOCKWISE, text) or {"left": "cw", "right": "ccw"}.get(side)
        said.pop("angle", None)
    elif verb == "turn":
        said["direction"] = {"cw": "right", "ccw": "left"}.get(first(CLOCKWISE, text), side)
        if "angle" not in said and (whole := first({180: r"a?round|about", 360: "full"}, text)):
            said["angle"] = whole
    elif verb == "move" and "altitude" not in said:
        said["direction"] = first(MOVES, text)
        if said["direction"] in ("up", "down"):
            said["slope"] = said.pop("angle", None)
    elif verb in ("follow", "approach", "pass", "land", "change"):
        said["side"] = side
    if verb in ("follow", "approach") and "height" in said and not side:
        said.setdefault("distance", "0")
    if verb not in ("move", "turn"):
        said["target"] = target and name_token(target)
    pairs = [f"{key}={value}" for key, value in said.items() if value]
    return " ".join([verb, *pairs]) if pairs or verb != "change" else ""


def read(words, targets, standing=None, choose=None):
    starts = r"go|fly|move|turn|land|climb|descend|circle|orbit|follow|face|pass|rotate"
    parts = re.split(rf"\bthen\b|\bafter that\b|;|\band (?=(?:{starts})\b)", words.lower())
    lines = [step(split(part), targets, standing) for part in parts]
    return parse_meaning(" ; ".join(lines), targets, standing, choose)
