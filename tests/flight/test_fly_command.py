"""`narcp fly` between real processes. Limits are loose: benchmarks/flight.py holds the targets."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from ros_support import wait_for
from rosbags.highlevel import AnyReader

from narcp_ros.cli.main import main
from narcp_ros.core.state import wrap
from narcp_ros.recordings import read_recording
from narcp_ros.tools.fly.log import LogReader
from narcp_ros.tools.fly.summary import errors
from narcp_ros.tools.processes import NARCP


def fly(capfd, out, *options):
    assert main(["fly", "--json", "--no-record", "--out", str(out), *map(str, options)]) == 0
    return json.loads(capfd.readouterr().out)


def assert_caught_up(out):
    """The pursuer ends near its stand-off, whatever the machine's load did to the scores."""
    assert abs(errors(LogReader(out / "flight.jsonl").update())[-1]).max() < 0.7


@pytest.mark.messages
def test_the_shipped_model_flies_and_is_recorded(capfd, tmp_path):
    out = tmp_path / "out"
    result = fly(capfd, out, "--seconds", 5, "--standoff", 6, "--record", out / "bag")
    assert (result["policy"], result["seconds"], result["complete"]) == ("wingman", 5, True)
    assert result["general"] > 60 and result["precise"] > 0
    assert 7 < result["rate_hz"] < 11
    assert 0.5 < result["fresh_share"] <= 1
    assert 0 < result["latency_ms"]["p50"] <= result["latency_ms"]["p99"]
    assert result["latency_source"] == "narcp/latency"
    assert json.loads((out / "result.json").read_text()) == result
    assert (out / "flight.png").read_bytes().startswith(b"\x89PNG")
    assert list((out / "bag").glob("*.mcap"))
    assert_caught_up(out)

    with AnyReader([out / "bag"]) as bag:
        odometry = [each for each in bag.connections if each.topic.endswith("uav/odom")]
        connection, _, raw = next(iter(bag.messages(odometry)))
        first = bag.deserialize(raw, connection.msgtype).pose.pose.position
    assert (first.x, first.y, first.z) == (0, 0, 30)  # the bag has the whole approach


@pytest.mark.parametrize("sim", ["rotorpy", "mavlink:ardupilot"])
def test_other_simulators_fly_by_name(capfd, tmp_path, sim):
    seconds = 4 if sim == "rotorpy" else 7  # the stand-in flies `guided`, which is slower
    result = fly(capfd, tmp_path, "--policy", "classical", "--seconds", seconds, "--sim", sim)
    assert result["complete"] and 7 < result["rate_hz"] < 11
    assert_caught_up(tmp_path)


@pytest.mark.parametrize("ending", ["ctrl-c", "killed", "policy killed"])
def test_no_process_outlives_a_flight(ros, tmp_path, ending):
    command = [*NARCP, "fly", "--policy", "classical", "--seconds", 600, "--out", tmp_path]
    parent = ros.run(command, "fly")
    wait_for(LogReader(tmp_path / "flight.jsonl").update, "the flight to start")
    nodes = {node.cmdline()[4]: node for node in psutil.Process(parent.process.pid).children()}
    assert sorted(nodes) == ["policy", "recorder", "sim"]

    if ending == "policy killed":
        nodes["policy"].kill()
        assert parent.process.wait(60) == 2
        assert "narcp: The policy node was killed by signal 9" in parent.output
    elif ending == "ctrl-c":
        assert parent.stop(signal.SIGINT) == 130
        assert json.loads((tmp_path / "result.json").read_text())["complete"] is False
    else:
        parent.process.kill()

    def ended(node):
        try:
            return node.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(ended, nodes.values())), "the nodes to end")
    assert "Traceback" not in parent.output


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--scenario spiral", "Unknown scenario"),
        ("--standoff 0", "positive number"),
        ("--standoff nan", "positive number"),
        ("--rate-hz 5000", "rate in Hz"),
        ("--seconds 1e9", "length in seconds"),
        ("--sim gazebo", "Unknown simulator"),
        ("--sim mavlink:betaflight", "Unknown simulator"),
        ("--policy nowhere", "nowhere"),
        ("--vehicle none.yaml", "none.yaml"),
        ("--order 40:stop --seconds 30", "fly for longer"),
        ("--order 3:", "empty"),
        ("--targets van,van", "van"),
        ("--scene nowhere.yaml", "no scene or file"),
        ("--tour --scenario weave", "own targets"),
        ("--targets van --sim mavlink", "one target"),
        ("--animation used/keep", "another --animation"),
        ("--out used", "already exists"),
        ("--record used", "already exists"),
        ("--out new --record new", "folder to itself"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(capfd, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "used").mkdir()
    (tmp_path / "used" / "keep").touch()
    assert main(["fly", "--json", *options.split()]) == 2
    out, err = capfd.readouterr()
    assert out == "" and err.count("\n") == 1 and cause in err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["keep", "used"]


def test_a_simulator_that_cannot_start_leaves_the_folder_free(capfd, tmp_path, monkeypatch):
    monkeypatch.setenv("NARCP_ISAAC_PYTHON", NARCP[0])  # a Python without Isaac Gym
    out = tmp_path / "out"
    assert main(["fly", "--policy", "hold", "--sim", "isaac", "--out", str(out)]) == 2
    assert "Isaac Gym" in capfd.readouterr().err.splitlines()[-1]
    assert not out.exists()


def test_a_users_task_is_drawn_ended_and_scored_by_itself(capfd, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    result = fly(capfd, tmp_path, "--policy", "classical", "--task", "closing_task:Closing")
    assert (result["task"], result["scenario"], result["complete"]) == ("closing", "slow", True)
    assert result["seconds"] < 20 and result["scores"]["last_gap"] < 0.1


def test_a_reader_that_has_gone_is_no_traceback():
    command = [*NARCP, "eval", "--policy", "hold", "--episodes", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.messages
def test_orders_are_flown_among_named_targets_and_the_folder_makes_a_report(capfd, tmp_path):
    out, gif = tmp_path / "out", tmp_path / "flight.gif"
    orders = ["--order", "face target=blue_drone", "--order", "6: move direction=up distance=1"]
    options = ["--targets", "red drone,blue drone", "--seconds", "10", "--animation", str(gif)]
    assert (
        main(["fly", "--policy", "classical", "--json", "--out", str(out), *orders, *options]) == 0
    )
    printed, told = capfd.readouterr()
    assert "Facing the blue drone." in told and "Moving 1 m up." in told
    assert [order["obeyed"] for order in json.loads(printed)["orders"]] == [True, True]
    last = LogReader(out / "flight.jsonl").update()[-1]
    east, north = np.subtract(last.targets["blue drone"][:2], last.own[:2])
    assert abs(wrap(np.arctan2(north, east) - last.own[6])) < 0.2
    assert gif.read_bytes().startswith(b"GIF")
    assert main(["report", str(out), "--out", str(tmp_path / "report.html")]) == 0
    flown = {name: json.loads(printed)[name] for name in ("general", "precise", "both_precise")}
    assert read_recording(out).scores() == pytest.approx(flown)
    assert read_recording(out / "bag").scores() == pytest.approx(flown, abs=10)  # no true states


@pytest.mark.messages
def test_a_scene_is_flown_with_its_limits_and_its_targets_report_as_it_says(capfd, tmp_path):
    (scene := tmp_path / "scene.yaml").write_text("""
        seconds: 5
        drone: {position: [0, 0, 10]}
        limits: {max_speed: 12}
        targets:
          - {name: car, position: [12, 0, 1], velocity: [9, 0, 0], acceleration: 4}
          - {name: phone, position: [0, 60, 0], reports: {source: fix, rate_hz: 2}}
          - {name: kite, position: [0, -60, 9], appears: 3, reports: {source: pose}}
        orders: {0: follow target=car distance=12 height=9}
    """)
    out = tmp_path / "out"
    options = ["--policy", "classical", "--json", "--out", str(out)]
    assert main(["fly", "--scene", str(scene), *options]) == 0
    assert json.loads(capfd.readouterr().out)["scored_by"] == "orders"
    rows = LogReader(out / "flight.jsonl").update()
    assert max(row.own[3] for row in rows) > 8
    assert not rows[28].targets["kite"] and rows[30].targets["kite"]
    topics = {name.partition("targets/")[2] for name in read_recording(out).logs[0].found}
    assert topics >= {"car/odom", "phone/fix", "kite/pose"}


def test_an_order_that_would_be_refused_flies_nothing(capfd, tmp_path):
    options = ["--policy", "classical", "--out", str(tmp_path / "out")]
    assert main(["fly", *options, "--order", "approach distance=1"]) == 2
    assert "min_separation" in capfd.readouterr().err and not any(tmp_path.iterdir())
