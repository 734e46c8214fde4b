"""The faults that benchmarks/bridge_faults.py causes on real firmware, here on the stand-in."""

from contextlib import ExitStack, closing
from itertools import count

import bridge_faults
import pytest
from bridge_rig import Relay, Rig
from stand_in_sitl import TICK_S, StandInVehicle

from narcp_ros.bridges.firmware import FIRMWARES
from narcp_ros.bridges.rehearsal import ADVISED_PARAMETERS
from narcp_ros.core.state import State
from narcp_ros.tools.sitl.ground_station import GroundStation

# Metres flown on from 4 m/s in the firmwares' own simulators, from docs/results.md.
FLEW_ON_M = {
    "px4": {"dead_policy": 5.4, "cut_link": 8.8},
    "ardupilot": {"dead_policy": 6.2, "cut_link": 8.5, "cut_link_with_a_long_time_out": 16.9},
}


@pytest.fixture(scope="module", params=list(FIRMWARES))
def rig(request):
    with ExitStack() as ending:
        relay = ending.enter_context(closing(Relay()))
        station = GroundStation(FIRMWARES[request.param], State((0, 0, 20)), State((0, -30, 12)))
        ending.callback(station.close)
        vehicles = [StandInVehicle(request.param, berth) for berth in station.berths(relay.port)]
        for vehicle in vehicles:
            ending.callback(vehicle.close)
            vehicle.craft.parameters.update(ADVISED_PARAMETERS[request.param])
        clock = count(100.0, TICK_S)

        def tick():
            station.poll(now_s := next(clock))
            for vehicle in vehicles:
                vehicle.tick(now_s)
            return now_s

        rig = ending.enter_context(closing(Rig(station, relay, tick)))
        assert rig.run(30, lambda: station.ready)
        yield rig


@pytest.mark.parametrize("fault", bridge_faults.FAULTS, ids=lambda fault: fault.__name__)
def test_fault(rig, fault):
    result = fault(rig)
    assert result["passed"], result
    if real_m := FLEW_ON_M[rig.station.own.firmware.name].get(fault.__name__):
        assert result["flew_on_m"] == pytest.approx(real_m, rel=0.3), "unlike the real firmware"
