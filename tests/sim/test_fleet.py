"""The fleet: its formula by hand, its reference scores, and its names and files."""

import json
from dataclasses import replace

import numpy as np
import pytest

from narcp_ros import NarcpError, State, load_pilot
from narcp_ros.cli.main import main
from narcp_ros.core.fleet import FLEET, draw_vehicles
from narcp_ros.core.state import Commands, States
from narcp_ros.core.vehicle import Vehicle, Vehicles, fly
from narcp_ros.core.vehicle_file import VehicleSettings, read_vehicle, write_vehicle
from narcp_ros.evaluation import evaluate
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes


def test_two_substeps_by_hand():
    # Jerk 5 gives 0.1 and then 0.2 m/s^2: along (0.6, 0.8) when level, and again vertically.
    command = Commands(np.array([[3.0, 4.0, -2.0]]), np.array([1.0]))
    after = fly(States.of(State((0, 0, 0))), command, 0.04, FLEET["guided"]).one()
    assert after.velocity == pytest.approx((0.0036, 0.0048, -0.006))
    assert after.position == pytest.approx((0.000096, 0.000128, -0.00016))
    assert after.yaw_rate == pytest.approx(0.08 + 0.92 * 0.08)


@pytest.mark.parametrize(
    ("name", "precise"),
    [("agile", 95.6), ("offboard", 93.8), ("guided", 89.5), ("heavy", 86.0), ("remote", 75.8)],
)
def test_classical_scores_as_in_a_separate_implementation(name, precise):
    simulator = BuiltinSimulator(FLEET[name])
    scores = evaluate(
        load_pilot("classical"), SCENARIOS["circle"], episodes=50, simulator=simulator
    )
    low, high = scores["interval"]["precise"]
    assert scores["precise"] == pytest.approx(precise, abs=max(1.0, high - low))


def test_each_episode_flies_its_own_vehicle():
    episodes = draw_episodes(SCENARIOS["straight"], 0, len(FLEET))

    def flown(simulator, episodes):
        rng, (_, target) = np.random.default_rng(0), simulator.reset(episodes)
        for _ in range(12):
            commands = Commands.from_array(rng.normal(size=(len(episodes), 4)))
            own, _ = simulator.step(commands, target, np.zeros(3), 0.1)
        return own.to_array()

    together = flown(BuiltinSimulator(), replace(episodes, vehicles=Vehicles.of(*FLEET.values())))
    for row, vehicle in enumerate(FLEET.values()):
        assert together[row] == pytest.approx(flown(BuiltinSimulator(vehicle), episodes)[row])


def test_drawn_vehicles_span_the_fleet():
    drawn = draw_vehicles(np.random.default_rng(0), 2000).to_array()
    fleet = Vehicles.of(*FLEET.values()).to_array()
    assert drawn.min(axis=0) == pytest.approx(fleet.min(axis=0), rel=0.02, abs=0.01)
    assert drawn.max(axis=0) == pytest.approx(fleet.max(axis=0), rel=0.02)


def test_a_name_serves_where_a_file_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read_vehicle("Guided") == FLEET["guided"]
    assert VehicleSettings.model_validate("heavy").build() == FLEET["heavy"]
    with pytest.raises(NarcpError, match="'gided'; choose one of nominal, agile"):
        read_vehicle("gided")
    (tmp_path / "guided").write_text("delay_s: 1")
    assert read_vehicle("guided") == Vehicle(delay_s=1)


@pytest.mark.parametrize(
    ("text", "vehicle"),
    [
        (
            "format_version: 1\nvelocity_lag_s: 0.6\nyaw_lag_s: 0.3\nmax_acceleration_mps2: 3.0\n"
            "delay_s: 0.2\n",
            Vehicle(0.6, 0.3, 3.0, 0.2),
        ),
        (
            "format_version: 2\nvelocity_lag_s: 0.5\nyaw_lag_s: 0.25\nmax_acceleration_mps2: 2.5\n"
            "delay_s: 0.1\nvertical_lag_s: 0.2\nmax_vertical_acceleration_mps2: 1.0\n"
            "max_jerk_mps3: 5.0\n",
            FLEET["guided"],
        ),
    ],
)
def test_each_version_of_the_file(tmp_path, text, vehicle):
    write_vehicle(tmp_path / "v.yaml", vehicle)
    assert (tmp_path / "v.yaml").read_text() == text
    assert read_vehicle(tmp_path / "v.yaml") == vehicle


def test_tuned_is_told_the_vehicle_and_cures_classicals_swing(capsys):
    precise = {}
    for policy in ("classical", "tuned"):
        assert main(["eval", "--policy", policy, "--vehicle", "remote", "--json"]) == 0
        precise[policy] = json.loads(capsys.readouterr().out)["precise"]
    assert precise["tuned"] > max(90, precise["classical"] + 5)
