"""The autopilot's battery, on its way to the answer to a question."""

import math
from contextlib import closing

import pytest
from mavlink_rig import Rig

from narcp_ros import OrderRefused, State, load_pilot
from narcp_ros.bridges.vehicle_report import VehicleReport
from narcp_ros.control.in_charge import BridgeReport
from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.scene import Scene


def answer(status):
    loop = ControlLoop(load_pilot("classical"))
    loop.bridge = BridgeReport.of(status)
    loop.step(Scene.of(State((0, 0, 10)), {"van": State((9, 0, 10))}))
    with pytest.raises(OrderRefused) as answered:
        loop.order("ask about=battery")
    return str(answered.value)


@pytest.mark.parametrize("firmware", ["px4", "ardupilot"])
def test_the_autopilots_figure_is_the_answer_while_it_is_fresh(firmware):
    with closing(Rig(firmware)) as rig:
        rig.run(4)
        heard_s = rig.bridge.vehicle.battery_at_s
        assert answer(rig.bridge.status(heard_s + 9)) == "The battery is at 80%."
        assert "not known" in answer(rig.bridge.status(heard_s + 11))


@pytest.mark.parametrize(("share", "percent"), [(0.0, 0), (-0.01, None), (math.nan, None)])
def test_an_empty_battery_is_not_an_unknown_one(share, percent):
    assert VehicleReport(battery_share=share, battery_at_s=0.0).battery_percent(1.0) == percent
