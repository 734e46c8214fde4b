import os
import socket

import pytest

from narcp_ros import NarcpError
from narcp_ros.tools.fly import isolation
from narcp_ros.tools.fly.plan import LAUNCH_ARGUMENTS, FlightPlan, plan_from_launch
from narcp_ros.tools.fly.scene_choice import choose_scene

DEFAULTS = {name: default for name, (default, _) in LAUNCH_ARGUMENTS.items()}


def parameters(plan, **options):
    return {node.name: node.parameters for node in plan.nodes(**options)}


def test_the_launch_file_defaults_to_the_same_flight():
    assert plan_from_launch(DEFAULTS) == FlightPlan()
    assert all(file.is_file() for node in FlightPlan().nodes() for file in node.files)


def test_launch_arguments_reach_the_nodes(tmp_path):
    given = {"standoff": "7", "rate_hz": "100", "record": str(tmp_path), "sim": "rotorpy"}
    nodes = parameters(plan_from_launch({**DEFAULTS, **given}))
    assert list(nodes) == ["sim", "recorder", "policy"]
    assert nodes["sim"]["standoff"] == nodes["policy"]["standoff"] == 7
    assert nodes["sim"]["rate_hz"] > nodes["policy"]["rate_hz"] == 100
    assert nodes["sim"]["publish_clock"] and nodes["policy"]["use_sim_time"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("standoff", "0", "positive"), ("rate_hz", "ten", "a number"), ("seed", "1.5", "whole")],
)
def test_bad_launch_arguments_are_named(name, text, cause):
    with pytest.raises(NarcpError, match=cause):
        plan_from_launch({**DEFAULTS, name: text})


def test_a_bridge_is_engaged_only_on_request_and_only_on_loopback():
    nodes = parameters(FlightPlan(sim="mavlink:ardupilot"))
    assert nodes["sim"]["engage"] is False
    assert nodes["mavlink"]["connection"] == f"udpin:127.0.0.1:{nodes['sim']['mavlink_port']}"


def test_a_flight_keeps_out_of_the_users_domain_and_of_busy_ones(monkeypatch):
    busy, own, free = (isolation.unused_domain() for _ in range(3))
    while len({busy, own, free}) < 3:
        own, free = isolation.unused_domain(), isolation.unused_domain()
    monkeypatch.setattr(isolation, "DOMAINS", [busy, own, free])
    monkeypatch.setenv("ROS_DOMAIN_ID", str(own))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as participant:
        participant.bind(("127.0.0.1", 7410 + 250 * busy))
        assert {isolation.unused_domain() for _ in range(20)} == {free}


def test_settings_that_reach_other_machines_are_dropped():
    base = {
        **os.environ,
        "ROS_STATIC_PEERS": "localhost",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
    }
    private = isolation.private_environment(7, base)
    assert "ROS_STATIC_PEERS" not in private
    assert (private["ROS_DOMAIN_ID"], private["ROS_AUTOMATIC_DISCOVERY_RANGE"]) == (
        "7",
        "LOCALHOST",
    )


@pytest.mark.parametrize("seed", range(4))
def test_behind_a_bridge_a_pursuit_starts_as_far_from_level_but_never_above(seed):
    def above_m(sim):
        plan = choose_scene(
            scene="", scenario="circle", seed=seed, standoff_m=None, task="", targets=(),
            orders=(), vehicle="", sim=sim,
        )  # fmt: skip
        return plan.episodes.own.position[0, 2] - plan.episodes.target.position[0, 2]

    assert above_m("mavlink:ardupilot") == pytest.approx(-abs(above_m("builtin")))
