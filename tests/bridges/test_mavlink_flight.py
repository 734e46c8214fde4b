"""The bridge against the stand-in autopilot, as each firmware."""

import numpy as np
import pytest
from mavlink_rig import Rig

from narcp_ros.bridges.engagement import HOVER, Phase
from narcp_ros.bridges.mavlink.channel import mav
from narcp_ros.bridges.rehearsal import stand_in_firmware
from narcp_ros.bridges.stand_in import pair
from narcp_ros.bridges.vehicle_report import Cause
from narcp_ros.core.state import Command
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.pursuit.scores import rates

FAULT_LIMIT_S = 0.5 + 2 * 0.1  # state_timeout and two periods


@pytest.fixture(params=["px4", "ardupilot"])
def rig(request):
    rig = Rig(request.param)
    yield rig
    rig.close()


def test_a_flight_with_origins_100_m_apart_is_undisturbed_by_garbage_and_strangers(rig):
    apart = np.subtract(pair.TARGET_ORIGIN_M, pair.PURSUER_ORIGIN_M)
    assert np.hypot(*apart[:2]) == 100
    rng, stranger = np.random.default_rng(0), mav.MAVLink(None, srcSystem=7, srcComponent=1)
    lies = [
        mav.MAVLink_heartbeat_message(2, 12, 0, 0, 0, 3),
        mav.MAVLink_global_position_int_message(1, 10**8, 10**8, 0, 0, 0, 0, 0, 0),
    ]

    def disturb():
        rig.inject(b"\xfd\xff" + rng.bytes(48))
        rig.inject(b"".join(lie.pack(stranger) for lie in lies))

    rig.engage()
    rig.run(30, disturb)
    scores = rates(np.array(rig.errors))
    assert scores["general"] >= 95 and scores["precise"] >= 70
    assert rig.bridge.counts["foreign_messages"] == 2 * 1500
    assert 0.98 * 50 * 1500 <= rig.bridge.counts["garbage_bytes"] <= 50 * 1500
    commands = {key for key in rig.stand_in.received if key.startswith("command")}
    asked = {"command 511 to 1", "command 511 to 2", "command 512 to 1", "command 176 to 1"}
    assert commands == asked, "nothing is armed, and the target is only asked for telemetry"
    assert rig.stand_in.received["command 176 to 1"] == 1


def test_the_frame_has_its_zero_at_home_and_nothing_is_commanded_before_enabling(rig):
    rig.run(3)
    for role, truth in (("uav", rig.world.own), ("target", rig.world.target)):
        state, _ = rig.states[role]
        np.testing.assert_allclose(state.position, truth.position[0], atol=0.01)
        np.testing.assert_allclose(state.velocity, truth.velocity[0], atol=0.01)
        assert state.yaw == pytest.approx(truth.yaw[0], abs=1e-5)
    assert not rig.stand_in.received["SET_POSITION_TARGET_LOCAL_NED"]
    assert not rig.stand_in.received["command 176 to 1"]


def test_a_dead_policy_stops_the_vehicle_and_the_stream_until_engaged_again(rig):
    rig.engage()
    rig.run(3)
    rig.policy, died_s = None, rig.now_s
    rig.run(2)
    assert rig.stand_in.setpoint_at_s - died_s <= FAULT_LIMIT_S
    assert rig.speed_mps < 0.1, "ArduPilot would fly on for 3 s without the last zeros"
    rig.run(3)
    rig.policy = rig.pursue
    rig.run(2)
    assert (rig.engagement.phase, rig.engagement.reason) == (Phase.DISABLED, Cause.NO_COMMANDS)
    assert rig.speed_mps < 0.1
    rig.engage()
    rig.run(1)
    assert rig.speed_mps > 1


def test_a_short_loss_of_link_resumes_and_a_long_one_ends_in_the_autopilots_failsafe(rig):
    rig.engage()
    for outage_s, phase in ((FAULT_LIMIT_S, Phase.FLYING), (5, Phase.DISABLED)):
        rig.run(2)
        rig.stand_in.link_up = False
        rig.run(FAULT_LIMIT_S)
        assert (rig.engagement.phase, rig.engagement.reason) == (Phase.INTERRUPTED, Cause.NO_STATE)
        rig.run(outage_s - FAULT_LIMIT_S)
        rig.stand_in.link_up = True
        rig.run(1.5)
        assert rig.engagement.phase is phase
    assert rig.speed_mps < 0.1
    behaviour = rig.stand_in.behaviour
    assert (rig.stand_in.mode == behaviour.piloted_mode) == behaviour.needs_stream
    rig.engage()


def test_the_bridge_lets_go_when_the_pilot_switches_and_stays_out(rig):
    rig.engage()
    rig.run(1)
    rig.stand_in.switch_mode(rig.stand_in.behaviour.piloted_mode)
    rig.run(1.1)
    assert (rig.engagement.phase, rig.engagement.reason) == (Phase.DISABLED, Cause.MODE_CHANGED)
    last_s = rig.stand_in.setpoint_at_s
    rig.stand_in.switch_mode(rig.stand_in.behaviour.external_mode)
    rig.run(3)
    assert rig.stand_in.setpoint_at_s == last_s
    assert rig.stand_in.received["command 176 to 1"] == 1


def test_a_long_hover_ends_in_the_autopilots_own_hold(rig):
    rig.engage()
    rig.policy = lambda: HOVER
    rig.run(9.5)
    assert rig.engagement.phase is Phase.FLYING
    rig.run(2)
    assert (rig.engagement.phase, rig.engagement.reason) == (Phase.DISABLED, Cause.LONG_HOVER)
    assert rig.bridge.vehicle.mode in ("AUTO.LOITER", "BRAKE")


def test_a_heading_is_flown_to(rig):
    rig.engage()
    rig.policy = lambda: Command((0.1, 0, 0), 0.0)
    rig.run(4, lambda: rig.engagement.heading(2.0, rig.now_s))
    assert rig.world.own.yaw[0] == pytest.approx(2.0, abs=0.01)


def test_a_restarted_autopilot_is_asked_for_telemetry_again(rig):
    rig.run(20)
    name = rig.bridge.vehicle.firmware.name
    rig.stand_in.close()
    rig.stand_in = pair.StandIn(name, rig.port)  # a new port, clock and set of streams
    rig.run(3)
    before = rig.bridge.counts.copy()
    rig.run(2)
    assert (rig.bridge.counts - before)["target_states"] == pytest.approx(50, abs=2)
    assert rig.now_s - rig.states["uav"][1] < 0.1


def test_local_positions_are_passed_on_as_they_are():
    rig = Rig("ardupilot", geodetic=False)
    rig.run(1)
    rig.close()
    expected = rig.world.own.position[0] - pair.PURSUER_ORIGIN_M
    np.testing.assert_allclose(rig.states["uav"][0].position, expected, atol=0.01)


def test_the_px4_stand_in_refuses_offboard_without_a_stream():
    rig = Rig("px4")
    rig.run(2)
    rig.client.request_mode("OFFBOARD")
    rig.run(2)
    rig.close()
    assert rig.stand_in.received["command 176 to 1"] == 1
    assert rig.bridge.vehicle.mode == "POSCTL"


def test_simulator_names():
    names = ["builtin", "rotorpy:crazyflie", "mavlink", "mavlink:px4", "mavlink:ardupilot"]
    assert list(map(stand_in_firmware, names)) == [None, None, "px4", "px4", "ardupilot"]
    with pytest.raises(NarcpError, match="mavlink:ardupilot"):
        stand_in_firmware("mavlink:apm")
