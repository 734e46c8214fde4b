"""The real worker against the test double: its life, and every way in which it can fail."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from narcp_ros.core.state import Commands
from narcp_ros.sim.isaac.process import WorkerProcess, find_interpreter, worker_environment
from narcp_ros.sim.isaac.worker.protocol import HEADER, MAGIC, VERSION, encode
from narcp_ros.sim.isaac.worker.server import _import_advice
from narcp_ros.sim.registry import make_simulator
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.scenarios import SCENARIOS, draw_episodes
from narcp_ros.tasks.flight.world import World

pytestmark = pytest.mark.usefixtures("double")


@pytest.fixture(autouse=True)
def leaves_nothing_behind():
    before = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.fixture
def interpreter(tmp_path, monkeypatch):
    """Makes a shell script the user's interpreter."""

    def install(script):
        path = tmp_path / "python"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv("NARCP_ISAAC_PYTHON", str(path))

    return install


def hover(simulator, count=1, steps=3):
    world = World(simulator, draw_episodes(SCENARIOS["straight"], 0, count))
    for _ in range(steps):
        world.step(Commands.from_array(np.zeros((count, 4))))
    return world.own


def refusal(name="isaac"):
    with pytest.raises(NarcpError) as caught, closing(make_simulator(name)) as simulator:
        hover(simulator)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_the_double_runs_on_python_3_8(double):
    version = subprocess.check_output([double, "--version"], text=True)
    if "3.8." not in version and not os.environ.get("CI"):
        pytest.skip("no Python 3.8: set NARCP_TEST_PYTHON38 to one with torch and numpy")
    assert version.startswith("Python 3.8.")


def test_64_environments_with_a_viewer_that_gets_closed(monkeypatch, tmp_path):
    monkeypatch.setenv("ISAAC_DOUBLE_FAULT", "close_window")
    monkeypatch.setenv("NARCP_ISAAC_LOG", str(tmp_path / "log"))
    with closing(make_simulator("isaac:cpu:viewer")) as simulator:
        hover(simulator, 64, steps=0)  # two resets with no step between them
        own = hover(simulator, 64)
        with pytest.raises(NarcpError, match="at most 4096"):
            simulator.reset(draw_episodes(SCENARIOS["straight"], 0, 4097))
    simulator.close()
    np.testing.assert_allclose(own.position, np.tile((0, 0, 30), (64, 1)), atol=1e-3)
    assert "viewer destroyed after 3 frames" in (tmp_path / "log").read_text()
    with pytest.raises(NarcpError, match="has ended"):
        hover(simulator)


@pytest.mark.parametrize(
    ("fault", "name", "advice"),
    [
        ("no_gpu", "isaac", "isaac:cpu"),
        ("no_driver", "isaac:cpu", "install the driver"),
        ("no_display", "isaac:viewer", "set DISPLAY"),
        ("die:15", "isaac", "died (Killed; its last words: 'fault: die')"),
        ("nan:11", "isaac", "not finite"),
    ],
)
def test_a_fault_ends_in_one_line(monkeypatch, fault, name, advice):
    monkeypatch.setenv("ISAAC_DOUBLE_FAULT", fault)
    assert advice in refusal(name)


def test_a_hung_worker_is_stopped(monkeypatch):
    monkeypatch.setenv("ISAAC_DOUBLE_FAULT", "hang:5")
    with closing(make_simulator("isaac")) as simulator:
        hover(simulator, steps=0)
        simulator.worker._timeout_s = 0.3  # only now, so that a slow start cannot trip it
        with pytest.raises(NarcpError, match=r"no answer in 0\.3 s"):
            hover(simulator)
        assert not psutil.pid_exists(simulator.worker.pid)


def test_a_frozen_worker_dies_with_a_killed_parent(interpreter):
    interpreter(f'sleep 600 & exec {sys.executable} "$@"')  # with a child of its own
    program = (
        "from narcp_ros.sim.isaac.process import WorkerProcess\n"
        "worker = WorkerProcess(); print(worker.pid, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        family = [worker, *worker.children()]
        worker.send_signal(signal.SIGSTOP)
        parent.kill()
    assert len(family) >= 2

    def lives(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while any(map(lives, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    survivors = [process for process in family if lives(process)]
    for process in survivors:
        process.kill()
    assert not survivors


@pytest.mark.parametrize("value", ["", "/no/such/python", __file__, sys.executable])
def test_a_wrong_interpreter_says_what_to_set(monkeypatch, value):
    monkeypatch.setenv("NARCP_ISAAC_PYTHON", value)
    assert "set NARCP_ISAAC_PYTHON to the Python 3.8" in refusal()


@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo not Python; exit 3", "exit status 3"), ("exec sleep 600", "no answer")],
)
def test_a_program_that_is_not_python(interpreter, monkeypatch, script, cause):
    interpreter(script)
    if cause == "no answer":
        monkeypatch.setenv("NARCP_ISAAC_TIMEOUT", "0.1")
    message = refusal()
    assert cause in message
    assert "set NARCP_ISAAC_PYTHON" in message


@pytest.mark.parametrize(
    ("greeting", "cause"),
    [
        (HEADER.pack(MAGIC, VERSION + 1, 0, 0), "speaks protocol version 2, not 1"),
        (encode("states"), "answered 'states'"),
    ],
    ids=["version", "kind"],
)
def test_a_worker_of_another_kind(interpreter, tmp_path, greeting, cause):
    (tmp_path / "greeting").write_bytes(greeting)
    interpreter(f"cat '{tmp_path}/greeting' >&0; exec sleep 600")
    assert cause in refusal()


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (ModuleNotFoundError(name="isaacgym"), "pip install -e isaacgym/python"),
        (ModuleNotFoundError(name="torch"), "pip install torch"),
        (ImportError("libpython3.8.so.1.0: cannot open shared object file"), "LD_LIBRARY_PATH"),
        (RuntimeError("Error building extension 'gymtorch':\n..."), "C++ compiler"),
    ],
)
def test_a_failed_import_says_what_to_install(error, advice):
    assert advice in _import_advice(error, (3, 8))


@pytest.mark.parametrize("value", ["soon", "0", "nan", "inf"])
def test_a_bad_timeout_is_refused(monkeypatch, value):
    monkeypatch.setenv("NARCP_ISAAC_TIMEOUT", value)
    with pytest.raises(NarcpError, match="NARCP_ISAAC_TIMEOUT"):
        WorkerProcess()


def test_a_conda_environment_needs_no_activation(monkeypatch, tmp_path):
    for file in ("bin/python", "lib/libpython3.8.so.1.0"):
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).touch(0o755)
    monkeypatch.setenv("NARCP_ISAAC_PYTHON", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", "/opt/ros/jazzy/lib/python3.12/site-packages")
    variables = worker_environment(find_interpreter())
    assert "PYTHONPATH" not in variables
    assert variables["PATH"].startswith(str(tmp_path / "bin"))
    assert variables["LD_LIBRARY_PATH"].startswith(str(tmp_path.resolve() / "lib"))
