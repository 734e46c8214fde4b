"""`narcp fly --sim ardupilot` and `--sim px4`, with the stand-in as the user's program."""

import json
import math
import subprocess
from collections import Counter
from contextlib import closing

import numpy as np
import psutil
import pytest
import stand_in_sitl
from stand_in_sitl import TICK_S, StandInVehicle

from narcp_ros.bridges.firmware import ARDUPILOT, FIRMWARES
from narcp_ros.bridges.mavlink.channel import Channel, mav
from narcp_ros.bridges.mavlink.transport import Udp
from narcp_ros.bridges.rehearsal import FIELD, free_port
from narcp_ros.cli.main import main
from narcp_ros.core.state import State
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.episode import draw_episode
from narcp_ros.tools.fly.firmware_figures import describe_firmware, firmware_figures
from narcp_ros.tools.fly.log import Row
from narcp_ros.tools.processes import NARCP
from narcp_ros.tools.sitl.ground_link import GroundLink
from narcp_ros.tools.sitl.ground_station import GroundStation
from narcp_ros.tools.sitl.programs import Berth, Program, prepare, program_of
from narcp_ros.tools.sitl.simulator import FirmwareSimulator


def test_it_takes_off_flies_through_the_bridge_and_leaves_no_process(tmp_path):
    program = stand_in_sitl.install("ardupilot", tmp_path / "build")
    options = ["--policy=classical", "--seconds=2", "--json", f"--out={tmp_path / 'out'}"]
    done = subprocess.run(
        [*NARCP, "fly", "--sim=ardupilot", f"--firmware={program}", *options],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["complete"] and result["settled"] is None
    first, *_, last = map(json.loads, (tmp_path / "out/flight.jsonl").read_text().splitlines()[1:])
    start = draw_episode("straight", 0)
    above_m = start.own.position[0, 2] - start.target.position[0, 2]
    start = start.begun_aside((0, 0, -2 * above_m))  # mirrored to below the target
    for role in ("own", "target"):
        assert math.dist(first[role][:3], getattr(start, role).position[0]) < 1
        assert math.hypot(*last[role][3:6]) > 0.5
    ours = "--serial0 udpclient:127.0.0.1:"
    assert not [
        each
        for each in psutil.process_iter(["cmdline", "environ"])
        if ours in " ".join(each.info["cmdline"] or ())
        and "leaves_no_process" in (each.info["environ"] or {}).get("PYTEST_CURRENT_TEST", "")
    ]


@pytest.mark.parametrize("name", FIRMWARES)
def test_each_firmware_is_told_its_id_place_and_ports(tmp_path, name):
    program = program_of(f"{name}:{stand_in_sitl.install(name, tmp_path / 'my: build')}")
    berth = Berth(2, [47.5, 8.25, 488.0], 40001, 40002)
    command, environment = prepare(program, berth, tmp_path)
    assert stand_in_sitl.berth_from(name, command[1:], environment, tmp_path) == berth


def test_a_vehicle_that_is_not_where_ours_was_started_is_never_armed():
    with closing(GroundStation(ARDUPILOT, State((0, 0, 30)), State((50, 0, 30)))) as station:
        berths = station.berths(free_port())
        misplaced = Berth(2, FIELD, berths[1].ground_port, berths[1].bridge_port)
        vehicles = [StandInVehicle("ardupilot", berth) for berth in (berths[0], misplaced)]
        for step in range(100):
            station.poll(step * TICK_S)
            for vehicle in vehicles:
                vehicle.tick(step * TICK_S)
        assert [link.is_ours for link in station.links] == [True, False]
        for vehicle in vehicles:
            assert not vehicle.craft.armed
            vehicle.close()


def test_a_vehicle_without_a_simulators_truth_is_asked_only_for_telemetry():
    link = GroundLink(ARDUPILOT, 1, (0, 0, 0))
    real = Channel(Udp(("127.0.0.1", link.port), listen=False), Counter())
    with closing(link), closing(real.transport):
        real.send(mav.MAVLink_heartbeat_message(2, 3, 1, 4, 3, 3), 1, 1)
        link.poll(0.0)
        with pytest.raises(NarcpError, match="stays disarmed"):
            link.arm()
        assert {getattr(m, "command", None) for m, _ in real.receive(0.0)} == {None, 511}


def test_a_program_that_ends_is_named_with_its_last_words(tmp_path):
    path = tmp_path / "arducopter"
    path.write_text("#!/bin/sh\necho no such model\n")
    path.chmod(0o755)
    with (
        closing(FirmwareSimulator(Program(ARDUPILOT, path), free_port())) as simulator,
        pytest.raises(NarcpError, match=r"arducopter ended \(no such model\)"),
    ):
        simulator.reset(draw_episode("circle", 0))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--sim=px4"], "--firmware PATH"),
        (["--sim=ardupilot", "--firmware=/"], "build/sitl/bin/arducopter"),
        (["--sim=px4:/bin/sh"], "start-up scripts"),
        (["--firmware=/bin/sh"], "--sim ardupilot"),
        (["--sim=ardupilot:/bin/sh", "--scenario=gusts"], "only moves the target"),
        (["--sim=ardupilot:/bin/sh", "--vehicle=heavy"], "own airframe"),
    ],
)
def test_what_cannot_be_flown_is_refused_in_one_line(capsys, arguments, words):
    assert main(["fly", *arguments]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert words in line


def test_settled_figures_leave_out_the_first_15_s():
    given = [(10, 1.0, 9.0), (16, 0.03, 0.1), (18, 0.04, -0.3)]  # time, tilt and gap
    rows = [
        Row(t, t, measures={"tilt_rad": tilt, "clock_s": 0.9 * t, "engaged": t < 17})
        for t, tilt, _ in given
    ]
    figures = firmware_figures(rows, np.array([(0, 0, gap) for *_, gap in given]))
    tilt_deg = math.degrees(0.05 / math.sqrt(2))
    expected = {"precise": 50, "gap_peak_to_peak_m": 0.4, "tilt_rms_deg": tilt_deg}
    assert figures.pop("settled") == pytest.approx(expected)
    assert figures == pytest.approx({"engaged_share": 2 / 3, "real_time_factor": 0.9})
    assert "flew only 66.7%" in describe_firmware(figures)[0]
