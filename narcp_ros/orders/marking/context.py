"""Turns marked steps into a typed order, by the rules for what is being flown."""

import re
from collections.abc import Sequence
from dataclasses import replace

from narcp_ros.orders.description import COLOURS
from narcp_ros.orders.fields import HOLDING_VERBS, RULE_VERBS, SHOTS, VERBS, key_of
from narcp_ros.orders.marking.naming import Names
from narcp_ros.orders.marking.steps import MarkedStep, no_place_for
from narcp_ros.orders.meaning import SPEED_FACTOR, parse_steps
from narcp_ros.orders.order import Order, OrderRefused, name_token

USUAL_MPS = VERBS["orbit"]["speed_mps"]
STOP = Order("stop")
_KEYS = {verb: set(map(key_of, fields)) for verb, fields in VERBS.items()}
_KEYS |= {shot: _KEYS[verb] for shot, (verb, _) in SHOTS.items()}
_KEYS["change"] = _KEYS["follow"] | _KEYS["orbit"]
_UNDER_WAY = ("land", "move", "approach", "pass", "home")  # which a warning stops
_RELATIVE = re.compile(r"more|less|reverse|other|[-+x][\d.]+")
_UP, _DOWN = ("more", "+"), ("less", "-")


class Context:
    def __init__(self, names: Names, targets: Sequence[str], standing: Order | None) -> None:
        self._names, self._targets, self._standing = names, targets, standing
        self._flown = standing.steps if standing else ()
        self._held = next((step for step in self._flown if step.verb in HOLDING_VERBS), None)
        self._landing = any(step.verb == "land" for step in self._flown)

    @property
    def standing_verb(self) -> str:
        """As the model is told it."""
        if not self._standing:
            return "none"
        return "land" if self._landing else (self._held or self._standing).verb

    @property
    def is_under_way(self) -> bool:
        return any(step.verb in _UNDER_WAY for step in self._flown)

    def order(self, marked: list[MarkedStep]) -> Order:
        """Its targets may still be described, and not named. Raises OrderRefused."""
        if len(marked) == 1 and "forbidden" in marked[0].said:
            return self._forbidding(marked[0])
        if [step.verb for step in marked] == ["keep"] and "distance" not in marked[0].said:
            if not (self._held and self._standing):
                raise OrderRefused("There is no follow or orbit to keep up.", "no_order")
            return self._standing
        steps: list[MarkedStep] = []
        for step in marked:
            if "forbidden" in step.said:
                if not self._is_flown(step):
                    raise no_place_for(step.words["forbidden"])
                step = MarkedStep("stop")
            self._aim(step)
            if step.verb == "keep" and "distance" in step.said:
                step.verb = self._keeping_distance(step, steps)
            elif step == MarkedStep("wait"):  # "wait a second"
                step = MarkedStep("stop")
            watched = steps[-1].said.get("watched") if steps and steps[-1].verb == "wait" else None
            if watched and step.verb in (*HOLDING_VERBS, "face") and "which" not in step.said:
                step.said.setdefault(
                    "target", watched
                )  # "wait until the car moves, then follow it"
            if steps and steps[-1] == MarkedStep("stop") and step.verb not in RULE_VERBS:
                steps.pop()  # a new order ends the standing one anyway
            if steps and step.verb == "change" == steps[-1].verb:
                steps[-1].said |= step.said
            elif step.verb == "move" and step.said.keys() >= {"altitude", "duration"}:
                steps += [step, MarkedStep("wait", {"duration": step.said.pop("duration")})]
            elif step.verb != "keep":
                steps.append(step)
        is_alone = sum(step.verb not in RULE_VERBS for step in steps) == 1
        lines = [self._line(self._fitted(step, is_alone)) for step in steps]
        return parse_steps(" ; ".join(lines), self._standing)

    def _keeping_distance(self, step: MarkedStep, before: Sequence[MarkedStep]) -> str:
        """ "Keep 10 m from the child" must not leave the car, and go to the child."""
        in_use = [each.said["target"] for each in before if "target" in each.said]
        in_use = in_use or [name_token(each.target) for each in self._flown if each.target]
        if not (before or self.is_under_way or in_use):
            return "follow"
        same = step.said.get("target") in (None, *in_use[-1:]) and "which" not in step.said
        if same and not before and self._held and not self.is_under_way:
            return "change"
        return "avoid"

    def _is_flown(self, step: MarkedStep) -> bool:
        verb = SHOTS.get(step.verb, (step.verb,))[0]
        alike = ("follow", "approach") if verb in ("follow", "approach") else (verb,)
        others = set(self._targets) - set(self._names.fitting(step.target, self._targets))
        return any(
            s.verb in alike and not (step.target and s.target in others) for s in self._flown
        )

    def _forbidding(self, step: MarkedStep) -> Order:
        if self._landing or self._is_flown(step):
            return STOP
        if step.verb in ("change", "keep") or step.said.get("direction") in ("up", "down"):
            return (
                self._standing
                if self._standing and self._held and not self._standing.then
                else STOP
            )
        if self.is_under_way:
            return STOP
        raise OrderRefused("That forbids what is not being flown; say what to do.", "no_order")

    def _aim(self, step: MarkedStep) -> None:
        """Writes the step's mentions as its `target`, `which` and `watched`."""
        said, which = step.said, step.said.get("which")
        if step.verb in ("stop", "resume", "lift") or said.get("about") in ("order", "targets"):
            step.target = step.located = []
        if step.watched:
            said["watched"] = self._named(step.watched)
        if which == "other" == said.get("side") and not step.target:  # one "other", said once
            del said["which"]
        if which == "it":
            del said["which"]
            if step.verb == "land" and not step.target:
                said.setdefault("distance", str(VERBS["land"]["distance_m"]))
            elif step.verb == "ask" and self._standing and self._standing.targets:
                said["target"] = name_token(self._standing.targets[0])
        if which and step.target == ["1"]:  # "the nearest one"
            step.target = []
        whole = self._names.fitting(step.located or ["me"] * (which == "operator"), self._targets)
        if len(whole) == 1 and (which == "operator" or step.located != step.target):
            said.pop("which", None)  # "the left one" is the left gate
            said["target"] = name_token(whole[0])
        elif step.target and which != "operator":
            self._aim_at_mention(step)
        elif "watched" in said and "which" not in said and step.verb in (*HOLDING_VERBS, "face"):
            said["target"] = said["watched"]  # "when the car stops, circle it"

    def _aim_at_mention(self, step: MarkedStep) -> None:
        said, fits = step.said, self._names.fitting(step.target, self._targets)
        if "which" not in said:
            said["target"] = self._named(step.target if fits else step.located)
        elif len(fits) == 1 and said["which"] != "other":  # there is nothing to choose from
            del said["which"]
            said["target"] = name_token(fits[0])
        else:
            shared = [w for w in "".join(fits[:1]).split() if all(w in f.split() for f in fits)]
            said["target"] = _described(shared or step.target)

    def _named(self, mention: Sequence[str]) -> str:
        """The one name that fits, or else a description, which a flight may yet place."""
        if len(fits := self._names.fitting(mention, self._targets)) > 1:
            words = _described(mention).replace("_", " ")
            why = f"{words!r:.70} could be any of: {', '.join(fits)}; name one."
            raise OrderRefused(why, "ambiguous")
        return name_token(fits[0]) if fits else _described(mention)

    def _fitted(self, step: MarkedStep, is_alone: bool) -> MarkedStep:
        """A move can be a change to what is being flown, and a change a move if nothing is."""
        verb, said, held = step.verb, dict(step.said), self._held
        station = held if held and is_alone and held.verb != "approach" else None
        in_use = name_token(held.target or "") if held else None
        same = held and "which" not in said and said.get("target") in (None, in_use)
        if verb == "stop" and said.keys() & {"when", "after"}:
            ends = {"when": "until", "after": "duration", "watched": "watched"}
            verb, said = "change", {ends[key]: said[key] for key in said.keys() & ends.keys()}
        elif verb == "move" and station and said.get("direction") in ("up", "down"):
            if said.keys() <= {"direction", "distance"} and said.get("distance", "1")[0].isdigit():
                word, sign = _UP if said["direction"] == "up" else _DOWN
                verb, said = (
                    "change",
                    {"height": sign + said["distance"] if len(said) > 1 else word},
                )
        elif verb == "approach" and _RELATIVE.fullmatch(said.get("distance", "")):
            if same and is_alone:
                verb = "change"
            elif said["distance"] == "less":
                del said["distance"]
        elif verb == "approach" and "side" in said and station and same:
            verb = "change" if station.verb == "follow" else verb
        elif verb == "change" and held and held.verb == "approach" and said == {"distance": "more"}:
            verb, said = (
                "retreat",
                {},
            )  # a nearer place than the drone's own would be no backing off
        elif verb == "change" and not (held and is_alone):
            verb, said = _as_new_order(said)
        if held and (said.get("side"), said.get("direction")) == ("other", "reverse"):
            del said["side" if held.verb == "orbit" else "direction"]
        if verb == "turn" and "heading" in said:  # "come right, heading 090"
            said.pop("direction", None)
        if (speed := said.get("speed")) == "slow":
            said["speed"] = str(USUAL_MPS / 2)
        elif speed == "fast" and verb in ("orbit", "spiral", "change"):
            said["speed"] = "more" if verb == "change" else str(USUAL_MPS * SPEED_FACTOR)
        elif speed == "fast":  # with no speed said, it is as fast as the limits allow
            del said["speed"]
        return replace(step, verb=verb, said=said)

    def _line(self, step: MarkedStep) -> str:
        said = step.said
        if step.verb == "change" and not said:
            raise OrderRefused("That does not say what to change.", "no_order")
        if step.verb in ("stop", "resume", "ask", "lift"):
            said = {key: value for key, value in said.items() if key in _KEYS[step.verb]}
        for key, value in said.items():
            signed = key in ("height", "floor", "ceiling") and value[0] == "-"
            relative = key not in ("target", "watched", "which") and _RELATIVE.fullmatch(value)
            if key not in _KEYS[step.verb] or (relative and not signed and step.verb != "change"):
                raise no_place_for(step.words.get(key) or " ".join(step.target) or value)
        return " ".join([step.verb, *(f"{key}={value}" for key, value in said.items())])


def _described(mention: Sequence[str]) -> str:
    """The splitter has made a digit of the pronoun in "the red one"."""
    if len(mention) > 1 and mention[-1] == "1" and mention[-2] in COLOURS:
        mention = mention[:-1]
    return name_token(" ".join(mention).replace(" '", "'"))


def _as_new_order(said: dict[str, str]) -> tuple[str, dict[str, str]]:
    rest = {key: value for key, value in said.items() if key not in ("height", "distance")}
    height, distance = said.get("height", ""), said.get("distance", "")
    if height.startswith((*_UP, *_DOWN)) and not distance and "target" not in said:
        way = {"direction": "up" if height.startswith(_UP) else "down"}
        return "move", rest | way | ({} if height.isalpha() else {"distance": height[1:]})
    if height[:1].isdigit() and len(said) == 1 and height != "0":
        return "move", {"altitude": height}
    if distance.startswith(_UP) and not height:
        return "retreat", rest | ({} if distance.isalpha() else {"distance": distance[1:]})
    if distance == "less" and not height:
        return "approach", rest
    if said.get("side", "other") != "other":
        return "approach", said
    return "change", said
