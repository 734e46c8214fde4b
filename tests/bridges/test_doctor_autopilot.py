"""What a bridge hears of the autopilots' set-up, as `narcp doctor` judges it."""

from contextlib import closing

import pytest
from mavlink_rig import Rig

from narcp_ros.bridges.bridge import ROLES
from narcp_ros.bridges.status import SetUp, headline
from narcp_ros.tools.doctor.autopilot import check_autopilot
from narcp_ros.tools.monitor.survey import Diagnostic, Survey


def heard(firmware, **parameters):
    with closing(Rig(firmware)) as rig:
        rig.stand_in.own.parameters.update(parameters)
        set_up = SetUp(rig.bridge, ROLES, 25.0)
        set_up.values(rig.now_s)
        rig.run(2.1)
        return set_up.values(rig.now_s)


def complaints(values):
    survey = Survey("/", {}, diagnostics={"bridge: vehicles": Diagnostic(0, "", values, 0.0)})
    return {f.name: f"{f.result}: {f.detail}. {f.fix}" for f in check_autopilot(survey) if f.fix}


@pytest.fixture(scope="module")
def good_px4():
    return heard("px4", COM_RC_OVERRIDE=3, COM_OBL_RC_ACT=5, GF_MAX_HOR_DIST=150.0)


def test_stock_parameters_each_get_their_fix():
    px4, ardupilot = complaints(heard("px4")), complaints(heard("ardupilot"))
    assert set(px4) == {"COM_RC_OVERRIDE", "COM_OBL_RC_ACT", "GF_MAX_HOR_DIST"}
    assert px4["COM_RC_OVERRIDE"].startswith("warn: is 1,") and "to 3" in px4["COM_RC_OVERRIDE"]
    assert set(ardupilot) == {"GUID_TIMEOUT", "FENCE_ENABLE"}
    assert "flies on for 3 s" in ardupilot["GUID_TIMEOUT"]


@pytest.mark.parametrize(
    ("change", "name", "words"),
    [
        ({"target_hz": "6"}, "target's link", "2800 B/s, and MAV_0_RATE is 1200"),
        ({"has_global_position": "false"}, "COM_OBL_RC_ACT", "needs a global position"),
        ({"uav/COM_OBL_RC_ACT": "7"}, "COM_OBL_RC_ACT", "fail: is 7"),
        ({"uav/COM_OF_LOSS_T": "5"}, "COM_OF_LOSS_T", "flies on for 5 s"),
        ({"target_estimator": "invalid"}, "target's estimator", "fail"),
        ({"uav_estimator": "unknown"}, "pursuer's estimator", "any position is believed"),
        ({"firmware": "unknown"}, "autopilot", "fail"),
    ],
)
def test_one_fault_gives_one_finding(good_px4, change, name, words):
    assert complaints(good_px4) == {}
    found = complaints({**good_px4, **change})
    assert list(found) == [name] and words in found[name]


def test_parameters_that_cannot_be_read_are_listed_for_a_check_by_hand(good_px4):
    over_dds = {key: value for key, value in good_px4.items() if "/" not in key}
    assert "COM_RC_OVERRIDE is 3" in complaints(over_dds)["parameters"]


def test_the_status_names_a_target_that_has_lost_its_gps():
    with closing(Rig("px4")) as rig:
        rig.stand_in.target.set_gps(False)
        rig.run(6)
        level, message = headline(rig.bridge, rig.now_s)
    assert level == 1 and "target's estimator" in message
