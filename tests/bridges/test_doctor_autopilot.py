"""What a bridge hears of the autopilots' set-up, as it and `narcp doctor` judge it."""

from contextlib import closing
from dataclasses import replace

import pytest
from mavlink_rig import Rig

from narcp_ros.bridges.bridge import ROLES
from narcp_ros.bridges.rehearsal import ADVISED_PARAMETERS
from narcp_ros.bridges.status import SetUp, headline
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.doctor.autopilot import check_autopilot
from narcp_ros.tools.doctor.findings import CHECKS, read_waivers, refusal, waive
from narcp_ros.tools.doctor.settings import check_settings
from narcp_ros.tools.monitor.survey import NodeSettings


def heard(firmware, **parameters):
    with closing(Rig(firmware)) as rig:
        rig.stand_in.own.parameters.update(parameters)
        set_up = SetUp(rig.bridge, ROLES, 25.0)
        set_up.values(rig.now_s)
        rig.run(2.1)
        return set_up.values(rig.now_s)


def complaints(values):
    found = check_autopilot({key: value for key, value in values.items() if value is not None})
    return {f.check or f.name: f"{f.result}: {f.name} {f.detail}. {f.fix}" for f in found if f.fix}


def failed(findings):
    return [each.check for each in findings if each.result == "fail"]


@pytest.fixture(scope="module")
def advised():
    return {name: heard(name, **parameters) for name, parameters in ADVISED_PARAMETERS.items()}


def test_stock_parameters_fail_and_each_gets_its_fix():
    px4, ardupilot = complaints(heard("px4")), complaints(heard("ardupilot"))
    assert set(px4) == {"take_over", "loss_action", "autopilot_fence"}
    assert px4["take_over"].startswith("fail: COM_RC_OVERRIDE is 1,") and "to 3" in px4["take_over"]
    assert set(ardupilot) == {"loss_timeout", "autopilot_fence"}
    assert "fail: GUID_TIMEOUT with the link cut, it flies on for 3 s" in ardupilot["loss_timeout"]


@pytest.mark.parametrize(
    ("firmware", "change", "name", "words"),
    [
        ("px4", {"target_hz": "6"}, "target's link", "2800 B/s, and MAV_0_RATE is 1200"),
        ("px4", {"has_global_position": "false"}, "loss_action", "needs a global position"),
        ("px4", {"uav/COM_OBL_RC_ACT": "7"}, "loss_action", "fail: COM_OBL_RC_ACT is 7"),
        ("px4", {"uav/COM_OBL_RC_ACT": "2"}, "loss_action", "fail: COM_OBL_RC_ACT is 2"),
        ("px4", {"uav/COM_OF_LOSS_T": "5"}, "loss_timeout", "fail: COM_OF_LOSS_T"),
        ("px4", {"uav/GF_ACTION": "0"}, "autopilot_fence", "fail: GF_ACTION is 0"),
        ("px4", {"uav/GF_ACTION": "1"}, "autopilot_fence", "fail: GF_ACTION is 1"),
        ("px4", {"uav/COM_RC_IN_MODE": "4"}, "take_over", "fail: COM_RC_IN_MODE is 4"),
        (
            "px4",
            {"uav/COM_RC_OVERRIDE": None, "uav/MAN_OVERRIDE_SPD": "-1"},
            "take_over",
            "fail: MAN_OVERRIDE_SPD is -1",
        ),
        ("px4", {"uav/COM_RC_OVERRIDE": None}, "take_over", "fail"),
        ("px4", {"answers": "false"}, "uplink", "fail"),
        ("px4", {"target_estimator": "invalid"}, "target_estimator", "fail"),
        ("px4", {"uav_estimator": "unknown"}, "estimator", "fail"),
        ("px4", {"on_ground": "unknown"}, "landed_state", "fail"),
        ("px4", {"firmware": "unknown"}, "autopilot", "fail"),
        ("ardupilot", {"uav/FENCE_ACTION": "0"}, "autopilot_fence", "fail: FENCE_ACTION is 0"),
        ("ardupilot", {"uav/FENCE_ACTION": None}, "autopilot_fence", "fail: FENCE_ACTION"),
        ("ardupilot", {"uav/FENCE_TYPE": "1"}, "autopilot_fence", "fail: FENCE_TYPE is 1"),
        ("ardupilot", {"answers": "false"}, "uplink", "timesync_rate"),
    ],
)
def test_one_fault_gives_one_finding(advised, firmware, change, name, words):
    assert complaints(advised[firmware]) == {}
    found = complaints({**advised[firmware], **change})
    assert list(found) == [name] and words in found[name]


def test_px4_1_18_passes_with_take_over_on(advised):
    change = {"uav/COM_RC_OVERRIDE": None, "uav/MAN_OVERRIDE_SPD": "1"}
    assert complaints({**advised["px4"], **change}) == {}


def test_parameters_that_cannot_be_read_fail_until_each_is_waived(advised):
    unread = {key: value for key, value in advised["px4"].items() if "/" not in key}
    found = list(check_autopilot({**unread, "telemetry_hz": "0", "answers": "false"}))
    names = ["take_over", "loss_action", "loss_timeout", "autopilot_fence"]
    assert failed(found) == names and set(names) < set(CHECKS)
    left = waive(found, read_waivers([" Take_Over", *names[2:]]))
    assert failed(left) == ["loss_action"]
    assert refusal([each for each in left if each.result == "fail"]).endswith("waive:=loss_action.")


@pytest.mark.parametrize("word", ["all", "*", "true", "GUID_TIMEOUT"])
def test_only_a_checks_own_name_waives_it(word):
    with pytest.raises(NarcpError, match="waive each by its own name: vehicle, "):
        read_waivers([word])


def test_the_simulators_settings_fail_and_so_do_unknown_ones():
    names = ["vehicle", "confirm_orders", "fence_radius"]
    assert failed(check_settings(NodeSettings())) == failed(check_settings(None)) == names
    real = NodeSettings("px4", True, 80.0, targets=("van",), brakes_as_nominal=False)
    assert NodeSettings.from_texts(real.to_texts()) == real and not failed(check_settings(real))
    assert failed(check_settings(replace(real, fence_radius=0.0))) == ["fence_radius"]
    assert NodeSettings.from_texts({**real.to_texts(), "confirm_orders": '"no"'}) is None


def test_the_status_names_a_target_that_has_lost_its_gps():
    with closing(Rig("px4")) as rig:
        rig.stand_in.target.set_gps(False)
        rig.run(6)
        level, message = headline(rig.bridge, rig.now_s)
    assert level == 1 and "target's estimator" in message
