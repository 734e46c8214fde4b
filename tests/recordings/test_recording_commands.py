"""Our own recordings, and the commands that make and use them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import flight_files as files
import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.typesys import get_types_from_msg

from narcp_ros import NarcpError, load_pilot
from narcp_ros.cli.main import main
from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.core.vehicle_file import read_vehicle, write_vehicle
from narcp_ros.policy.baselines import Oracle
from narcp_ros.policy.pilot import Choice
from narcp_ros.recordings import read_recording, writer
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import SCENARIOS, Scenario, Sensing
from narcp_ros.tasks.pursuit.actions import CANDIDATE_VALUES
from narcp_ros.tools.fit import fit_vehicle
from narcp_ros.tools.record import Plan, record_flights
from narcp_ros.tools.replay import replay
from narcp_ros.tools.report.page import report_page
from narcp_training.recordings import load_recordings

SAMPLE_V1 = Path(__file__).with_name("sample_v1")
SLOW = Vehicle(velocity_lag_s=0.6, yaw_lag_s=0.3, delay_s=0.2)


def narcp(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def refusal(capsys, *words):
    assert main(list(map(str, words))) == 2
    return capsys.readouterr().err.splitlines()[-1]


class Talker(Oracle):
    """Has prompts and probabilities as a model does, and remembers its choices."""

    candidates = (("a", "b", "c", "d", "</script><b>"),) * 3

    def __init__(self, sample):
        super().__init__("talker")
        self.sample, self.chosen = sample, []

    def choose(self, seen):
        best = super().choose(seen).indices
        indices = self._rng.integers(5, size=best.shape) if self.sample else best
        prompts = [[f"error {error:.2f}" for error in row] for row in seen.errors]
        actions = np.array(CANDIDATE_VALUES)[np.arange(3), indices]
        self.chosen.append(Choice(actions, indices, 0.1 + 0.5 * np.eye(5)[best], prompts))
        return self.chosen[-1]


def record(folder, pilot, vehicle=NOMINAL, scenario=SCENARIOS["complex"], **plan):
    plan = Plan(scenario, **{"episodes": 2, "steps": 30, **plan})
    record_flights(pilot, BuiltinSimulator(vehicle), plan, folder)
    return folder


def test_packaged_definitions_are_those_in_msg():
    paths = list((Path(__file__).parents[2] / "msg").glob("*.msg"))
    assert paths
    for path in paths:
        name = f"narcp_ros/msg/{path.stem}"
        assert (
            writer.typestore().fielddefs[name] == get_types_from_msg(path.read_text(), name)[name]
        )


def test_another_library_opens_our_bag(tmp_path):
    with AnyReader([record(tmp_path / "a", Talker(False))]) as bag:
        topics = {name: topic.msgcount for name, topic in bag.topics.items()}
        decoded = [bag.deserialize(raw, link.msgtype) for link, _, raw in bag.messages()]
    assert topics["/uav/odom"] == topics["/narcp/decision"] == 60
    assert len(decoded) == sum(topics.values())


def test_version_1_sample_still_reads():
    recording = read_recording(SAMPLE_V1)
    assert [len(episode.seen) for episode in recording.episodes] == [10, 10]
    run = recording.episodes[0].decisions
    assert run.flyer.sampled and run.probabilities.shape == (10, 3, 5) and len(run.prompts(0)) == 3
    np.testing.assert_array_equal(run.seen.own.position[0], (0, 0, 30))


def test_newer_version_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "FORMAT_VERSION", 3)
    with pytest.raises(NarcpError, match=r"version '3'.*upgrade"):
        read_recording(record(tmp_path / "a", Talker(False)))


def test_only_sampled_flights_carry_probabilities_into_training(tmp_path):
    pilot, t = Talker(True), files.times()
    paths = [
        record(tmp_path / "sampled", pilot),
        record(tmp_path / "greedy", Talker(False)),
        f"{tmp_path / 'sampled'},standoff=3",
        files.write_tum(tmp_path / "alone", t, files.pursuer(t)),
    ]
    recorded = load_recordings(list(map(str, paths)))
    assert [e.indices is not None for e in recorded.episodes] == [True] * 2 + [False] * 4
    second = recorded.episodes[1]
    np.testing.assert_array_equal(second.indices, [c.indices[1] for c in pilot.chosen])
    np.testing.assert_array_equal(second.probabilities, [c.probabilities[1] for c in pilot.chosen])
    assert second.candidates == pilot.candidates
    assert second.seen["colour"][0] in SCENARIOS["complex"].colours
    assert np.abs(second.seen.standoff_rate_mps[1:]).min() > 0
    assert [len(path.time_s) for path in recorded.target_paths] == [101]


@pytest.mark.parametrize("policy", ["classical", "oracle"])
def test_replay_by_the_pilot_that_flew_agrees_at_every_step(tmp_path, capsys, policy):
    bag = tmp_path / "a"
    flight = ["--scenario", "complex", "--episodes", 2, "--seconds", 5, "--varied-starts"]
    narcp(capsys, "record", "--policy", policy, "--noise", 0.2, "--out", bag, *flight)
    same = narcp(capsys, "replay", bag, "--policy", policy)
    assert (same["steps"], same["different_steps"], same["differences"]) == (100, 0, [])
    other = narcp(capsys, "replay", bag, "--policy", "hold", "--list", 3)
    assert other["different_steps"] > 50
    assert [row["replayed"] for row in other["differences"]] == [0, 0, 0]


def test_replay_of_a_sampled_flight_compares_the_likeliest_actions(tmp_path):
    result = replay(read_recording(record(tmp_path / "a", Talker(True))), Talker(False))
    assert (result["agreement"], result["largest_probability_change"]) == (1, 0)


def test_replay_without_decisions_compares_the_commands(tmp_path):
    bag = record(tmp_path / "a", load_pilot("oracle"), scenario=Scenario("five", standoff=5.0))
    result = replay(read_recording(f"{bag},standoff=5"), load_pilot("oracle"))
    assert (result["compared_with"], result["agreement"]) == ("commands", 1)


def test_fit_recovers_a_slow_vehicle_and_overwrites_nothing(tmp_path, capsys):
    bag, given, out = tmp_path / "a", tmp_path / "given.yaml", tmp_path / "fitted.yaml"
    write_vehicle(given, SLOW)
    flight = ["--noise", 0.3, "--episodes", 1, "--seconds", 15, "--vehicle", given]
    narcp(capsys, "record", "--policy", "classical", "--out", bag, *flight)
    narcp(capsys, "fit", bag, "--out", out)
    assert read_vehicle(out).given() == pytest.approx(SLOW.given(), rel=0.01)
    assert "--overwrite" in refusal(capsys, "fit", bag, "--out", out)
    for name in ("flight_0.mcap", "metadata.yaml"):
        assert "part of the recording" in refusal(
            capsys, "fit", bag, "--out", bag / name, "--overwrite"
        )
    assert "already exists" in refusal(capsys, "record", "--policy", "hold", "--out", bag)


def test_fit_under_noise_with_a_limit_on_acceleration(tmp_path):
    weak = Vehicle(velocity_lag_s=0.4, yaw_lag_s=0.2, max_acceleration_mps2=2.0, delay_s=0.14)
    noisy = Scenario("noisy", sensing=Sensing(0.05, 0.1))
    bag = record(tmp_path / "a", load_pilot("classical"), weak, noisy, steps=300, noise=0.4)
    assert fit_vehicle(read_recording(bag)).vehicle.given() == pytest.approx(weak.given(), rel=0.15)


def test_fit_refuses_what_cannot_show_a_lag(tmp_path):
    t = files.times(20)
    with pytest.raises(NarcpError, match="no velocity commands"):
        fit_vehicle(read_recording(files.write_tum(tmp_path / "a", t, files.pursuer(t))))
    ignored = np.random.default_rng(0).uniform(-3, 3, (len(t), 4))
    for rows, cause in ((files.pursuer(t), "explains only"), (np.zeros((len(t), 8)), "hardly")):
        with pytest.raises(NarcpError, match=cause):
            fit_vehicle(
                read_recording(files.write_ulog(tmp_path / "b", t, rows, setpoints=ignored))
            )


def page_data(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_report_holds_every_step_and_keeps_text_as_text(tmp_path, capsys):
    pilot, out = Talker(False), tmp_path / "page.html"
    narcp(capsys, "report", record(tmp_path / "a", pilot), "--out", out)
    page = out.read_text()
    assert "<b>" not in page and not re.search(r"https?:|src=|href=", page)
    episode = page_data(page)["episodes"][1]
    assert episode["prompts"] == [choice.prompts[1] for choice in pilot.chosen]
    assert episode["candidates"][0][4] == "</script><b>"
    assert "rewards" not in episode and "not shown" in episode["basis"]  # nobody knows its words


def test_report_has_each_candidates_reward_and_the_errors_to_map(tmp_path):
    pilot = Talker(False)
    pilot.candidates = tuple(axis.words for axis in pilot.task.language.axes.values())
    recording = read_recording(record(tmp_path / "a", pilot, episodes=1))
    (episode,), seen = page_data(report_page(recording))["episodes"], recording.episodes[0].seen
    assert episode["mapped"][2] == ["gap", "gap_rate"]
    np.testing.assert_allclose(episode["points"][2], [seen["gap"], seen["gap_rate"]], atol=1e-3)
    # The oracle chooses by reward, and on this axis it looks as far ahead as training does.
    best = np.array(episode["rewards"])[:, 1].argmax(axis=1)
    assert best.tolist() == [choice.indices[0, 1] for choice in pilot.chosen]
    assert len(set(best)) > 1


def test_report_of_part_of_a_single_vehicles_log(tmp_path):
    t = files.times()
    recording = read_recording(files.write_csv(tmp_path / "a", t, files.pursuer(t)))
    assert page_data(report_page(recording, 1.95, 2.25))["episodes"][0]["time"] == [2, 2.1, 2.2]
    with pytest.raises(NarcpError, match="--from and --to"):
        report_page(recording, 20)


def test_inspect_loads_neither_ros_nor_torch():
    code = (
        "import sys; from narcp_ros.cli.main import main; main(['inspect', sys.argv[1]]); "
        "assert not {'rclpy', 'torch'} & set(sys.modules)"
    )
    text = subprocess.check_output([sys.executable, "-c", code, SAMPLE_V1], text=True)
    assert "pursuer: /uav/odom" in text and "20 steps for PPO" in text
