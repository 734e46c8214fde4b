"""Answers to questions, made from the scene."""

from narcp_ros.guidance.progress import Progress
from narcp_ros.guidance.rules import OrderRules
from narcp_ros.guidance.surroundings import Surroundings
from narcp_ros.orders.description import with_colours
from narcp_ros.orders.order import Order
from narcp_ros.orders.readback import called


def answer(
    question: Order,
    progress: Progress,
    rules: OrderRules,
    around: Surroundings | None,
    battery_percent: int | None,
) -> str:
    if question.about == "order":
        standing = progress.standing
        doing = standing.readback if standing else "There is no order: following the first target."
        return " ".join(
            filter(None, [doing, progress.note, *(rule.readback for rule in rules.all)])
        )
    if question.about == "battery" and battery_percent is not None:
        return f"The battery is at {battery_percent}%."
    if question.about == "battery":
        return "The battery's level is not known: no autopilot reports it."
    if around is None:
        return "The drone's own state is not known just now."
    own, name = around.own, question.target
    if question.about == "targets":
        seen = [
            f"{_as_seen(n, around)} at {own.distance_m(t):.0f} m" for n, t in around.targets.items()
        ]
        said = f"In sight: {', '.join(seen)}." if seen else "No target is in sight."
        return f"{said} {fault.detail}" if (fault := around.scene.camera_fault) else said
    if name is None:
        return {
            "height": f"At an altitude of {own.z:.1f} m.",
            "speed": f"Flying at {own.speed_mps:.1f} m/s.",
        }[str(question.about)]
    if not (target := around.targets.get(name)):
        return f"Lost {called(name)}, so that is not known."
    above_m = own.z - target.z
    return {
        "distance": f"{own.distance_m(target):.1f} m from {called(name)}.",
        "height": f"{abs(above_m):.1f} m {'above' if above_m >= 0 else 'below'} {called(name)}.",
        "speed": f"The speed of {called(name)} is {target.speed_mps:.1f} m/s.",
    }[str(question.about)]


def _as_seen(name: str, around: Surroundings) -> str:
    track = around.scene.tracks[name]
    return with_colours(called(name), track.attributes) if track.by_sight else called(name)
