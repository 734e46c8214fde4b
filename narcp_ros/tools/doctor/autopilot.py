"""Judges the autopilots' set-up, as a running bridge reports it. Each finding names its fix."""

from collections.abc import Iterator, Mapping

from narcp_ros.tools.doctor.checks import Finding
from narcp_ros.tools.monitor.survey import Survey

NAMES = {"uav": "pursuer", "target": "target"}
LONGEST_COAST_S = 1.0
STICKS_IN_OFFBOARD = 2  # a bit of COM_RC_OVERRIDE
PX4_LOSS_ACTIONS = {
    0: "Position, or Return without a radio",
    1: "Altitude",
    2: "Stabilized",
    3: "Return",
    4: "Land",
    5: "Hold",
    6: "Terminate",
    7: "Disarm",
}
STATE_BYTES, OTHER_BYTES_PER_S = 80, 800  # a position and an attitude; health, modes and answers


def check_autopilot(survey: Survey) -> Iterator[Finding]:
    """Nothing, unless a bridge runs."""
    rows = [row for name, row in survey.diagnostics.items() if name.endswith(": vehicles")]
    for values in (row.values for row in rows):
        if values.get("firmware", "unknown") == "unknown":
            fix = "Check the connection and the system id; the bridge's log says more."
            yield Finding("autopilot", "fail", "the bridge hears no multicopter that it knows", fix)
            continue
        for role in NAMES:
            if f"{role}_estimator" in values:
                yield _estimator(role, values[f"{role}_estimator"])
                yield from _telemetry(role, values)
        own = _parameters("uav", values)
        if values["firmware"] == "px4":
            yield from _px4(own, values["has_global_position"] == "true")
        else:
            yield from _ardupilot(own, values["answers"] == "true")


def _parameters(role: str, values: Mapping[str, str]) -> dict[str, float]:
    start = f"{role}/"
    return {k.removeprefix(start): float(v) for k, v in values.items() if k.startswith(start)}


def _estimator(role: str, health: str) -> Finding:
    name = f"{NAMES[role]}'s estimator"
    if health == "ok":
        return Finding(name, "ok", "trusts its position")
    if health == "invalid":
        return Finding(name, "fail", "does not trust its position", "Wait for a GPS fix outdoors.")
    fix = "Let ESTIMATOR_STATUS (PX4) or EKF_STATUS_REPORT (ArduPilot) reach the bridge."
    return Finding(name, "warn", "reports no health, so any position is believed", fix)


def _telemetry(role: str, values: Mapping[str, str]) -> Iterator[Finding]:
    asked_hz, rate_hz = float(values["telemetry_hz"]), float(values.get(f"{role}_hz", 0))
    if not (asked_hz and rate_hz):  # the topics' own checks name a silence
        return
    needed = STATE_BYTES * asked_hz + OTHER_BYTES_PER_S
    caps = [
        f"{name} is {value:g}"
        for name, value in _parameters(role, values).items()
        if name.endswith("_RATE") and 0 < value < needed
    ]
    name, detail = f"{NAMES[role]}'s link", f"{rate_hz:.0f} of {asked_hz:g} states a second"
    if rate_hz >= 0.7 * asked_hz:
        note = f"; {' and '.join(caps)}, too few B/s for the bridge on that port" if caps else ""
        yield Finding(name, "ok", detail + note)
    elif caps:
        fix = "Set that port's MAV_n_RATE to 0 (half its baud rate), or lower telemetry_hz."
        yield Finding(name, "warn", f"{detail}; it needs {needed:g} B/s, and {caps[0]}", fix)
    else:
        fix = f"Raise the baud rate to carry {needed:g} B/s, or lower telemetry_hz."
        yield Finding(name, "warn", detail, fix)


def _px4(given: Mapping[str, float], has_global: bool) -> Iterator[Finding]:
    safe_action = 5 if has_global else 0
    if not given:
        yield _unread(f"COM_RC_OVERRIDE is 3, COM_OF_LOSS_T 1 and COM_OBL_RC_ACT {safe_action}")
    if (override := given.get("COM_RC_OVERRIDE")) is not None:
        if override % 4 >= STICKS_IN_OFFBOARD:
            yield Finding("COM_RC_OVERRIDE", "ok", "moving the sticks takes over from Offboard")
        else:
            detail = f"is {override:g}, so the sticks do not take over from Offboard"
            yield Finding("COM_RC_OVERRIDE", "warn", detail, "Set COM_RC_OVERRIDE to 3.")
    if (action := given.get("COM_OBL_RC_ACT")) is not None:
        yield _loss_action(action, safe_action)
    yield from _coast("COM_OF_LOSS_T", given)
    yield from _fence("GF_MAX_HOR_DIST", given, "Set GF_MAX_HOR_DIST and GF_ACTION.")


def _loss_action(action: float, safe_action: int) -> Finding:
    name, fix = "COM_OBL_RC_ACT", f"Set COM_OBL_RC_ACT to {safe_action}."
    words = next((words for n, words in PX4_LOSS_ACTIONS.items() if n == action), "unknown")
    detail = f"is {action:g}, so when setpoints stop the mode is {words}"
    if action == safe_action:
        return Finding(name, "ok", detail)
    if action in (3, 5) and safe_action == 0:
        return Finding(name, "fail", f"{detail}, which needs a global position", fix)
    return Finding(name, "fail" if action in (6, 7) else "warn", detail, fix)


def _ardupilot(given: Mapping[str, float], answers: bool) -> Iterator[Finding]:
    if not given:
        yield _unread("GUID_TIMEOUT is 1")
    if not answers:
        fix = "Check the wire to the autopilot's RX pin; with MAVROS, set timesync_rate to 10."
        yield Finding("uplink", "warn", "TIMESYNC is not answered, so a cut would go unseen", fix)
    yield from _coast("GUID_TIMEOUT", given)
    yield from _fence("FENCE_ENABLE", given, "Set FENCE_ENABLE to 1, and FENCE_RADIUS.")


def _unread(wanted: str) -> Finding:
    fix = f"Check in a ground station that {wanted}."
    return Finding("parameters", "warn", "the bridge has read none; over DDS it cannot", fix)


def _coast(name: str, given: Mapping[str, float]) -> Iterator[Finding]:
    if name in given:
        detail = f"with the link cut, it flies on for {given[name]:g} s"
        if given[name] <= LONGEST_COAST_S:
            yield Finding(name, "ok", detail)
        else:
            yield Finding(name, "warn", detail, f"Set {name} to {LONGEST_COAST_S:g}.")


def _fence(name: str, given: Mapping[str, float], fix: str) -> Iterator[Finding]:
    if given.get(name):
        yield Finding(name, "ok", "the autopilot has a fence of its own")
    elif name in given:
        yield Finding(name, "warn", "is 0, so the autopilot has no fence of its own", fix)
