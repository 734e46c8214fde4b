"""`narcp fit` on vehicles that shape their commands, and behind a bridge."""

from contextlib import closing

import flight_files as files
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from narcp_ros import NarcpError, load_pilot
from narcp_ros.core.fleet import FLEET
from narcp_ros.recordings import read_recording
from narcp_ros.recordings.writer import BagWriter, typestore
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import SCENARIOS
from narcp_ros.tools.fit import fit_vehicle
from narcp_ros.tools.record import Plan, record_flights


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    bag = tmp_path_factory.mktemp("flown") / "bag"
    plan = Plan(SCENARIOS["straight"], episodes=1, steps=250, noise=0.4)
    record_flights(load_pilot("classical"), BuiltinSimulator(FLEET["heavy"]), plan, bag)
    return bag


def test_jerk_and_vertical_limits_are_found_despite_a_command_that_was_not_flown(flown):
    recording = read_recording(flown)
    recording.commands.values[150:156, 0] += 4
    fit = fit_vehicle(recording)
    assert fit.vehicle.given() == pytest.approx(FLEET["heavy"].given(), rel=0.05)
    assert len(fit.warnings) == 1 and "did not follow their commands" in fit.warnings[0]


@pytest.mark.parametrize("told_by", ["diagnostics", "bridge/cmd_vel"])
def test_only_commands_that_the_bridge_passed_on_are_kept(flown, tmp_path, told_by):
    make = {name.rpartition("/")[2]: kind for name, kind in typestore().types.items()}
    with AnyReader([flown]) as old, closing(BagWriter(tmp_path / "bag")) as new:
        step = 0
        for link, time_ns, data in old.messages():
            new.write(link.topic, link.msgtype, time_ns, data)
            if link.topic != "/uav/cmd_vel":
                continue
            flying, step = 100 <= step < 200, step + 1
            if told_by == "diagnostics" and step % 10 == 1:
                rows = [
                    make["DiagnosticStatus"](0, name, "", "", [make["KeyValue"]("phase", phase)])
                    for name, phase in (
                        ("/bridge: autopilot", "flying" if flying else "idle"),
                        ("/other/bridge: autopilot", "flying"),
                    )
                ]
                header = old.deserialize(data, link.msgtype).header
                new.write_message("/diagnostics", time_ns, make["DiagnosticArray"](header, rows))
            elif told_by != "diagnostics" and flying:
                new.write("/bridge/cmd_vel", link.msgtype, time_ns, data)
    every = read_recording(tmp_path / "bag").commands
    kept = read_recording(tmp_path / "bag", passed_on=True).commands
    assert len(every.time_s) == 250
    np.testing.assert_array_equal(kept.values, every.values[100:200])


def test_the_advice_for_a_log_without_commands_fits_its_format(tmp_path):
    t = files.times(2)
    for path, advice in (
        (files.write_ardupilot(tmp_path / "a.BIN", t, files.pursuer(t)), "narcp node recorder"),
        (files.write_csv(tmp_path / "a.csv", t, files.pursuer(t)), "add columns cmd_vx"),
        (files.write_bag(tmp_path / "a", t, {"/odom": files.pursuer(t)}), "command_topic"),
    ):
        with pytest.raises(
            NarcpError, match=f"no velocity commands to fit to; [^;]*{advice}[^;]*$"
        ):
            fit_vehicle(read_recording(path))
