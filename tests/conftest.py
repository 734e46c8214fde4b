"""Every test keeps to this machine. NARCP_TEST_NETWORK=1 leaves the network reachable."""

import importlib.util
import json
import os

import loopback_only
import pytest

# Before numpy starts any thread: a namespace holds only for threads that start after it.
ISOLATED = not os.environ.get("NARCP_TEST_NETWORK") and loopback_only.enter_if_allowed()
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_configure(config):
    config.addinivalue_line("markers", "messages: needs narcp_ros.msg, which colcon generates")


def pytest_report_header():
    return f"network: {'loopback only' if ISOLATED else 'shared; ROS discovery on localhost only'}"


def pytest_runtest_setup(item):
    if item.get_closest_marker("messages") and not importlib.util.find_spec("narcp_ros.msg"):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("narcp_ros.msg is missing: run `make setup`, then `. install/setup.bash`")


@pytest.fixture(scope="session", autouse=True)
def private_ros_domain(tmp_path_factory):
    from narcp_ros.tools.fly.isolation import private_environment, unused_domain

    environment = private_environment(unused_domain())
    os.environ.clear()
    os.environ.update(environment, ROS_LOG_DIR=str(tmp_path_factory.mktemp("ros_log")))


@pytest.fixture
def ros(tmp_path_factory, monkeypatch):
    """A `ros_support.Graph` in a fresh domain. Whatever it started is reaped afterwards."""
    from ros_support import Graph

    from narcp_ros.tools.fly.isolation import unused_domain

    monkeypatch.setenv("ROS_DOMAIN_ID", str(unused_domain()))
    graph = Graph(tmp_path_factory.mktemp("nodes"))
    yield graph
    graph.close()


@pytest.fixture(scope="session")
def tiny_qwen2(tmp_path_factory):
    from small_models import save_tiny_qwen2

    return save_tiny_qwen2(tmp_path_factory.mktemp("qwen2"))


@pytest.fixture(scope="session")
def tiny_bundle(tiny_qwen2, tmp_path_factory):
    """A trained bundle that compiles in a moment. Copy it before changing it."""
    from small_models import on, small_config

    from narcp_training.trainer import train

    out = tmp_path_factory.mktemp("tiny_run")
    train(small_config(on(tiny_qwen2), {"model": {"logit_scale": 1}}), out)
    return out / "policy"


@pytest.fixture
def narcp(capsys):
    """Runs a command in this process. Returns its JSON, or with `fails` its one line of error."""
    from narcp_ros.cli.main import main

    def run(*words, fails=False, program=main):
        capsys.readouterr()
        status = program([*map(str, words), "--json"])
        out, err = capsys.readouterr()
        assert status == (2 if fails else 0), err
        if not fails:
            return json.loads(out)
        assert out == "" and len(err.splitlines()) == 1
        return err

    return run
