"""Judges the autopilots' set-up, as a running bridge reports it. What is unknown fails."""

from collections.abc import Iterator, Mapping

from narcp_ros.tools.doctor.findings import Finding, under

Parameters = Mapping[str, float]

NAMES = {"uav": "pursuer", "target": "target"}
LONGEST_COAST_S = 1.0
STICKS_IN_OFFBOARD = 2  # a bit of COM_RC_OVERRIDE
NO_STICKS = 4  # a value of COM_RC_IN_MODE
CIRCLE = 2  # a bit of FENCE_TYPE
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


def check_autopilot(values: Mapping[str, str]) -> Iterator[Finding]:
    """From the values of the bridge's row `vehicles`."""
    if values.get("firmware", "unknown") == "unknown":
        fix = "Check the connection and the system id; the bridge's log says more."
        yield Finding("autopilot", "fail", "the bridge hears no multicopter that it knows", fix)
        return
    for role, check in zip(NAMES, ("estimator", "target_estimator"), strict=True):
        if f"{role}_estimator" in values:
            yield from under(check, _estimator(role, values[f"{role}_estimator"]))
            yield from _telemetry(role, values)
    yield from under("landed_state", _landed_state(values.get("on_ground", "unknown")))
    if float(values["telemetry_hz"]):  # over DDS nothing is asked, the time included
        yield from under("uplink", _uplink(values["answers"] == "true"))
    own = _parameters("uav", values)
    if values["firmware"] == "px4":
        yield from under("take_over", _take_over(own))
        yield from under("loss_action", _loss_action(own, values["has_global_position"] == "true"))
        yield from under("loss_timeout", _coast("COM_OF_LOSS_T", own))
        yield from under("autopilot_fence", _px4_fence(own))
    else:
        yield from under("loss_timeout", _coast("GUID_TIMEOUT", own))
        yield from under("autopilot_fence", _ardupilot_fence(own))


def _parameters(role: str, values: Mapping[str, str]) -> dict[str, float]:
    start = f"{role}/"
    return {k.removeprefix(start): float(v) for k, v in values.items() if k.startswith(start)}


def _estimator(role: str, health: str) -> Finding:
    name = f"{NAMES[role]}'s estimator"
    if health == "ok":
        return Finding(name, "ok", "trusts its position")
    if health == "invalid":
        return Finding(name, "fail", "does not trust its position", "Wait for a GPS fix outdoors.")
    fix = "Let ESTIMATOR_STATUS (PX4) or EKF_STATUS_REPORT (ArduPilot) reach the bridge"
    if role == "target":
        fix += ", or turn the bridge's target off if you publish it yourself"
    return Finding(name, "fail", "reports no health, so any position is believed", f"{fix}.")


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


def _landed_state(on_ground: str) -> Finding:
    name = "landed state"
    if on_ground != "unknown":
        return Finding(name, "ok", "on the ground" if on_ground == "true" else "in the air")
    fix = "Let EXTENDED_SYS_STATE, or over DDS vehicle_land_detected, reach the bridge."
    return Finding(name, "fail", "the pursuer does not say whether it is on the ground", fix)


def _uplink(answers: bool) -> Finding:
    if answers:
        return Finding("uplink", "ok", "TIMESYNC is answered")
    fix = (
        "Check the wire to the autopilot's RX pin. With MAVROS, check that timesync_rate is 10 in "
        "the running sys_time plugin, which may have ignored its file."
    )
    return Finding("uplink", "fail", "TIMESYNC is not answered, so a cut would go unseen", fix)


def _unread(name: str, wanted: str) -> Finding:
    fix = f"Wait a few seconds; over DDS, see in a ground station that {wanted}, and waive this."
    return Finding(name, "fail", "the bridge has not read it", fix)


def _take_over(given: Parameters) -> Finding:
    """PX4 1.18 has MAN_OVERRIDE_SPD in the place of COM_RC_OVERRIDE."""
    if given.get("COM_RC_IN_MODE") == NO_STICKS:
        detail = f"is {NO_STICKS}, so the sticks are ignored"
        return Finding("COM_RC_IN_MODE", "fail", detail, "Set COM_RC_IN_MODE to 3.")
    if (name := "MAN_OVERRIDE_SPD") in given:
        takes_over, advised = given[name] >= 0, 1
    elif (name := "COM_RC_OVERRIDE") in given:
        takes_over, advised = given[name] % 4 >= STICKS_IN_OFFBOARD, 3
    else:
        return _unread(name, "it is 3, or from 1.18 that MAN_OVERRIDE_SPD is not negative")
    if not takes_over:
        detail = f"is {given[name]:g}, so the sticks do not take over from Offboard"
        return Finding(name, "fail", detail, f"Set {name} to {advised}.")
    if "COM_RC_IN_MODE" not in given:
        return _unread("COM_RC_IN_MODE", f"it is not {NO_STICKS}")
    return Finding(name, "ok", "moving the sticks takes over from Offboard")


def _loss_action(given: Parameters, has_global: bool) -> Finding:
    name, safe_action = "COM_OBL_RC_ACT", 5 if has_global else 0
    if (action := given.get(name)) is None:
        return _unread(name, f"it is {safe_action}")
    words = next((words for n, words in PX4_LOSS_ACTIONS.items() if n == action), "unknown")
    detail = f"is {action:g}, so when setpoints stop the mode is {words}"
    fix = f"Set {name} to {safe_action}."
    if action == safe_action:
        return Finding(name, "ok", detail)
    if action in (3, 5) and not has_global:
        return Finding(name, "fail", f"{detail}, which needs a global position", fix)
    # The others let it drift or fall.
    return Finding(name, "warn" if action in (0, 3, 4) else "fail", detail, fix)


def _coast(name: str, given: Parameters) -> Finding:
    if name not in given:
        return _unread(name, f"it is {LONGEST_COAST_S:g} or less")
    detail = f"with the link cut, it flies on for {given[name]:g} s"
    if given[name] <= LONGEST_COAST_S:
        return Finding(name, "ok", detail)
    return Finding(name, "fail", detail, f"Set {name} to {LONGEST_COAST_S:g}.")


def _px4_fence(given: Parameters) -> Finding:
    return _fence(
        given,
        ("GF_MAX_HOR_DIST", given.get("GF_MAX_HOR_DIST", 0) > 0, "a radius outside fence_radius"),
        ("GF_ACTION", given.get("GF_ACTION", 0) >= 2, "2 (Hold)"),  # 0 is None, and 1 only warns
    )


def _ardupilot_fence(given: Parameters) -> Finding:
    return _fence(
        given,
        ("FENCE_ENABLE", given.get("FENCE_ENABLE", 0) > 0, "1, with FENCE_RADIUS outside ours"),
        ("FENCE_TYPE", given.get("FENCE_TYPE", 0) % 4 >= CIRCLE, "7, which includes the circle"),
        ("FENCE_ACTION", given.get("FENCE_ACTION", 0) > 0, "1 (Return or Land)"),
    )


def _fence(given: Parameters, *needs: tuple[str, bool, str]) -> Finding:
    """Each need is a parameter, whether its value will do, and what to set it to."""
    for name, is_met, advised in needs:
        if name not in given:
            return _unread(name, "the autopilot has a fence, with an action")
        if not is_met:
            detail = f"is {given[name]:g}, so no fence of the autopilot's own would stop it"
            return Finding(name, "fail", detail, f"Set {name} to {advised}.")
    return Finding(needs[0][0], "ok", "the autopilot has a fence of its own")
