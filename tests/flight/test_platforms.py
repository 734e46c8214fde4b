"""Python 3.10 and Humble, which Ubuntu 22.04 has."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from narcp_ros.tools.fly.isolation import private_environment

CHECKOUT = Path(__file__).parents[2]
EXPORTED = CHECKOUT / "tests/released/v0.1/exported"
# What Jazzy's rclpy has and Humble's lacks, of the names that a node might reach for.
AFTER_HUMBLE = (
    *("rclpy.clock_type", "rclpy.event_handler", "rclpy.parameter_client", "autostart="),
    *("add_pre_set_parameters", "add_post_set_parameters", "count_services", "count_clients"),
    *("wait_for_node", "list_parameters(", '["publication_sequence_number"]'),
)


@pytest.fixture
def narcp310(tmp_path):
    python = Path(os.environ.get("NARCP_TEST_PYTHON310") or CHECKOUT / ".venv/python310/bin/python")
    if not python.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run scripts/install_python310.sh")
    # Nothing of this Python's ROS 2 may reach the other.
    environment = {
        **{"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(CHECKOUT)},
        "NARCP_CACHE": str(tmp_path / "cache"),
    }

    def run(*words):
        command = [python, "-m", "narcp_ros", *map(str, words), "--json"]
        return subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True
        )

    return run


def test_an_exported_bundle_flies_through_ros_on_python_310(narcp310, tmp_path):
    done = narcp310("fly", "--policy", EXPORTED, "--engine", "int8", "--seconds", 4, "--out", "out")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["complete"] and result["fresh_share"] > 0
    assert "engine: int8" in (tmp_path / "out/policy.log").read_text()


def test_python_310_refuses_to_compile_in_one_line(narcp310):
    done = narcp310("export", "--policy", "fast")
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "Python 3.11" in done.stderr


def test_the_nodes_use_nothing_that_came_after_humble():
    for path in (CHECKOUT / "narcp_ros/nodes").rglob("*.py"):
        if path.name != "distros.py":
            assert [name for name in AFTER_HUMBLE if name in path.read_text()] == [], path


@pytest.mark.parametrize(("distro", "expected"), [("humble", "1"), ("jazzy", None), ("", None)])
def test_a_flight_keeps_to_this_machine_on_humble_too(distro, expected):
    environment = private_environment(7, {"ROS_DISTRO": distro, "ROS_LOCALHOST_ONLY": "0"})
    assert environment.get("ROS_LOCALHOST_ONLY") == expected
    assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
