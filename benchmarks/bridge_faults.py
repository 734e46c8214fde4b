"""What the MAVLink bridge and a real firmware do in each fault.

    python benchmarks/bridge_faults.py ardupilot:PATH      # or px4:PATH

It starts two vehicles from your SITL program, takes off, and causes each fault once, in real time.
The bridge runs in this process, and a steady 4 m/s stands for the policy. Distances are true ones.
"""

import argparse
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from bridge_rig import Rig, firmware_rig

from narcp_ros.bridges.bridge import ROLES
from narcp_ros.bridges.firmware import ARDUPILOT, PX4
from narcp_ros.bridges.health import HEALTH_HZ
from narcp_ros.bridges.landing import OrderReport
from narcp_ros.bridges.mavlink import signing
from narcp_ros.bridges.mavlink.channel import mav
from narcp_ros.bridges.mavlink.client import MavlinkOptions
from narcp_ros.bridges.rehearsal import FIELD
from narcp_ros.bridges.status import SetUp
from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.support.console import run_guarded
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.doctor.autopilot import check_autopilot
from narcp_ros.tools.sitl.ground_link import GroundLink

Result = dict[str, Any]
NOTICE_S = 0.8  # the longest that a fault may go unreported
OUTAGE_S = 7.0
GPS_PARAMETERS = {"ardupilot": ("SIM_GPS1_ENABLE", 0.0), "px4": ("SIM_GPS_USED", 0)}
KEY = bytes(range(32))
UNSAFE = {  # a parameter, a value, and the check that must then fail
    "ardupilot": (
        ("GUID_TIMEOUT", 3.0, "loss_timeout"),
        *((name, 0, "autopilot_fence") for name in ("FENCE_ENABLE", "FENCE_ACTION", "FENCE_TYPE")),
    ),
    "px4": (
        ("COM_RC_OVERRIDE", 1, "take_over"),
        ("COM_RC_IN_MODE", 4, "take_over"),
        ("COM_OBL_RC_ACT", 2, "loss_action"),
        ("COM_OF_LOSS_T", 3.0, "loss_timeout"),
        ("GF_MAX_HOR_DIST", 0.0, "autopilot_fence"),
        *(("GF_ACTION", action, "autopilot_fence") for action in (0, 1)),
    ),
}


def _outage(rig: Rig, reason: str, cause: Callable[[], None]) -> Result:
    """Stop something for longer than resume_timeout, then mend it and leave the rest alone."""
    rig.engage()
    start, command, speed_mps, since_s = rig.own, rig.command, rig.speed_mps, rig.now_s
    cause()
    reported_s = rig.run(OUTAGE_S, lambda: rig.status["phase"] != "flying")
    reported = rig.status["reason"]
    flown_m = [0.0]
    rig.run(
        since_s + OUTAGE_S - rig.now_s,
        lambda: flown_m.append(math.dist(rig.own.position[:2], start.position[:2])),
    )
    rig.relay.uplink = rig.relay.downlink = True
    rig.command = command
    charged = rig.run(2.5, lambda: rig.speed_mps > 1.5) is not None
    return {
        "reported_s": reported_s,
        "reason": reported,
        "speed_mps": speed_mps,
        "flew_on_m": max(flown_m),
        "mode_after": rig.station.own.mode,
        "set_off_again": charged,
        "passed": reported == reason and reported_s <= NOTICE_S and not charged,
    }


def dead_policy(rig: Rig) -> Result:
    return _outage(rig, "no_commands", lambda: setattr(rig, "command", None))


def lost_telemetry(rig: Rig) -> Result:
    return _outage(rig, "no_state", lambda: setattr(rig.relay, "downlink", False))


def cut_uplink(rig: Rig) -> Result:
    return _outage(rig, "no_uplink", lambda: setattr(rig.relay, "uplink", False))


def cut_link(rig: Rig) -> Result:
    return _outage(rig, "no_state", lambda: vars(rig.relay).update(uplink=False, downlink=False))


def stale_mode(rig: Rig) -> Result:
    """The pilot leaves the mode, and the bridge is enabled a moment later."""
    wrongly_confirmed = 0
    delays_s = (0.05, 0.25, 0.5)
    for delay_s in delays_s:
        rig.engage(0.0)
        rig.station.own.set_mode(rig.station.own.firmware.hold_mode)
        rig.run(delay_s)
        rig.engagement.enable(rig.now_s, change_mode=False)
        wrongly_confirmed += rig.run(1.2, lambda: rig.status["reason"] == "confirmed") is not None
        rig.run(0.1)
        rig.engagement.disable(rig.now_s, change_mode=False)
    return {"tries": len(delays_s), "confirmed": wrongly_confirmed, "passed": not wrongly_confirmed}


def clock_set_back(rig: Rig) -> Result:
    rig.engage(0.0)
    rig.relay.clock_shift_ms, ages_s = -600, []
    rig.run(3.0, lambda: ages_s.append(rig.now_s - min(at_s for _, at_s in rig.newest.values())))
    rig.relay.clock_shift_ms = 0
    stale_s = 3.0 * sum(age_s > 0.4 for age_s in ages_s) / len(ages_s)
    return {"oldest_state_s": max(ages_s), "stale_s": stale_s, "passed": not stale_s}


def fly_to_here(rig: Rig) -> Result:
    """A ground station sends the vehicle 20 m north. A user would try again, and so does this."""
    rig.engage(2.0)
    link, goal_m = rig.station.own, np.add(rig.own.position, (0.0, 20.0, 0.0))
    latitude, longitude, altitude = enu_to_geodetic(goal_m, FIELD)
    north_m, tries = rig.own.position[1], 0
    while tries < 3 and rig.own.position[1] - north_m < 2:
        tries += 1
        link.send(
            mav.MAVLink_command_int_message(
                *(link.system, 1, mav.MAV_FRAME_GLOBAL, mav.MAV_CMD_DO_REPOSITION, 0, 0),
                *(-1, mav.MAV_DO_REPOSITION_FLAGS_CHANGE_MODE, 0, math.nan),
                *(round(1e7 * latitude), round(1e7 * longitude), altitude),
            )
        )
        rig.run(4.03)  # out of step with the setpoints
    went = bool(rig.own.position[1] - north_m >= 2)
    reason = rig.status["reason"]
    expected = "sent_elsewhere" if link.firmware is ARDUPILOT else "mode_changed"
    return {"tries": tries, "went": went, "reason": reason, "passed": went and reason == expected}


def _failed_checks(rig: Rig) -> list[str]:
    values = SetUp(rig.bridge, ROLES, MavlinkOptions.telemetry_hz).values(rig.now_s)
    return [each.check for each in check_autopilot(values) if each.result == "fail"]


def _set(rig: Rig, name: str, value: float) -> None:
    """As a ground station does, and until the bridge has read it."""
    rig.station.own.set_parameter(name, value)
    rig.run(12.0, lambda: rig.bridge.parameters["uav"].get(name) == value)


def checks(rig: Rig) -> Result:
    """Which of the doctor's checks fail with the advised parameters, and with each unsafe one."""
    rig.engage(0.0)
    rig.engagement.disable(rig.now_s, change_mode=True)
    rig.run(12.0, lambda: not _failed_checks(rig))
    failed, expected = {"advised": _failed_checks(rig)}, {"advised": []}
    rig.engagement.failed_checks = "As a bridge's node says, which has the parameters read sooner."
    for name, value, check in UNSAFE[rig.station.own.firmware.name]:
        advised = type(value)(rig.bridge.parameters["uav"][name])
        _set(rig, name, value)
        failed[f"{name}={value}"], expected[f"{name}={value}"] = _failed_checks(rig), [check]
        _set(rig, name, advised)
    rig.engagement.failed_checks = ""
    return {"failed": failed, "passed": failed == expected}


def _order_landing(rig: Rig) -> bool:
    rig.engage(0.0)
    rig.order = OrderReport(rig.order.order_id + 1, over_spot=True)
    return rig.run(10.0, lambda: rig.own.velocity[2] < -0.4) is not None


def stopped_landing(rig: Rig) -> Result:
    sinking = _order_landing(rig)
    rig.run(2.0)
    height_m, heights_m = rig.own.position[2], []
    rig.order = OrderReport(rig.order.order_id + 1)
    held_s = rig.run(3.0, lambda: rig.status["phase"] == "disabled")
    rig.run(5.0, lambda: heights_m.append(rig.own.position[2]))
    holds = rig.status["mode"] == rig.station.own.firmware.hold_mode
    return {
        "held_s": held_s,
        "sank_on_m": float(height_m - min(heights_m)),
        "reason": rig.status["reason"],
        "passed": bool(sinking and holds and abs(rig.own.velocity[2]) < 0.3),
    }


def pilots_landing(rig: Rig) -> Result:
    """The pilot begins a landing. Then the node wants one too, and is stopped."""
    rig.engage(0.0)
    link = rig.station.own
    link.set_mode(link.firmware.land_mode)
    for over_spot in (False, True, False):
        rig.order = OrderReport(rig.order.order_id + 1, over_spot)
        rig.run(0.7)
    result = {key: rig.status[key] for key in ("mode", "reason", "obstacle", "landing")}
    link.set_mode(link.firmware.hold_mode)
    rig.run(2.0)
    expected = [link.firmware.land_mode, "mode_changed", "landing", "none"]
    return {**result, "passed": list(result.values()) == expected}


def _lose_gps(rig: Rig, role: str, link: GroundLink) -> Result:
    link.command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, link.firmware.estimator_message, 1e6 / HEALTH_HZ)
    rig.engage(0.0)
    link.set_parameter(*GPS_PARAMETERS[link.firmware.name])
    errors_m = []

    def watch() -> bool:
        state, at_s = rig.newest[role]
        if rig.now_s - at_s < 0.1:
            errors_m.append(math.dist(state.position[:2], link.truth()[0].position[:2]))
        return not link.estimate.has_global

    flagged_s, flagged_at_s = rig.run(30.0, watch), rig.now_s
    rig.run(4.0, lambda: watch() and False)
    believed_s = max(0.0, rig.newest[role][1] - flagged_at_s)
    return {
        "flagged_s": flagged_s,
        "believed_after_s": believed_s,
        "worst_error_m": max(errors_m),
        "passed": flagged_s is not None and believed_s < 0.4,
    }


def target_gps(rig: Rig) -> Result:
    return _lose_gps(rig, "target", rig.station.target)


def own_gps(rig: Rig) -> Result:
    result = _lose_gps(rig, "uav", rig.station.own)
    result |= {"reason": rig.status["reason"], "mode": rig.station.own.mode, "engaged": True}
    try:
        rig.engagement.enable(rig.now_s, change_mode=True)
    except NarcpError:
        result["engaged"] = False
    return {**result, "passed": result["passed"] and not result["engaged"]}


def signatures(rig: Rig) -> Result:
    """Who is answered once the pursuer has landed and been given a key. PX4 may not take one."""
    link, result = rig.station.own, {}
    if link.firmware is ARDUPILOT:
        link.set_mode("LAND")
        rig.run(90.0, lambda: not link.armed)
    link.send(mav.MAVLink_setup_signing_message(link.system, 1, KEY, signing.timestamp()))
    rig.run(1.0)
    for name, key in (("right_key", KEY), ("wrong_key", bytes(32 * [7])), ("no_key", None)):
        rig.start_bridge(key=key, target_system_id=0)
        rig.run(1.0)
        result[name] = {
            "answered": bool(rig.bridge.vehicle.answers_s),
            "blames_the_key": "signature" in rig.status["connection_error"],
        }
    signs = result["right_key"]["answered"]
    passed = result["no_key"]["answered"] != signs and result["wrong_key"]["blames_the_key"]
    return {**result, "firmware_signs": signs, "passed": passed and (signs or link.firmware is PX4)}


def stamps(rig: Rig) -> Result:
    return {**rig.stamps, "passed": not rig.stamps["not_later"]}


def cut_link_with_a_long_time_out(rig: Rig) -> Result:
    """3 s is ArduCopter's default, with which a bridge's node refuses to fly."""
    name = "GUID_TIMEOUT" if rig.station.own.firmware is ARDUPILOT else "COM_OF_LOSS_T"
    _set(rig, name, 3.0)
    result = cut_link(rig)
    _set(rig, name, 1.0)
    return result


# In this order: no vehicle flies on without its GPS.
FAULTS = (
    *(dead_policy, lost_telemetry, cut_uplink, cut_link, stale_mode, clock_set_back, fly_to_here),
    *(checks, cut_link_with_a_long_time_out, stopped_landing, pilots_landing),
    *(target_gps, own_gps, stamps, signatures),
)


def measure(sim: str, names: list[str]) -> None:
    with firmware_rig(sim) as rig:
        for fault in FAULTS:
            if fault.__name__ in names:
                result = {k: round(v, 2) if type(v) is float else v for k, v in fault(rig).items()}
                print(json.dumps({"fault": fault.__name__, **result}), flush=True)


def main() -> int:
    names = [fault.__name__ for fault in FAULTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sim", help="ardupilot:PATH or px4:PATH")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="FAULT")
    args = parser.parse_args()
    return run_guarded("bridge_faults", lambda: measure(args.sim, args.only))


if __name__ == "__main__":
    raise SystemExit(main())
