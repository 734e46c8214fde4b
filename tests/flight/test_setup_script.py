"""The set-up's decisions, in a bare folder whose Python only notes what it is asked to do."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
PYTHON = """#!/bin/sh
echo "$*" >> calls
case "$*" in
  *+cpu*) exit "${CPU_BUILD_STATUS:-0}" ;;
  *"(3, 11)"*) echo "${IS_310:-}" ;;
esac
"""


@pytest.fixture
def folder(tmp_path):
    for name in ("scripts", "msg", "launch", "config", "narcp_ros/nodes"):
        shutil.copytree(CHECKOUT / name, tmp_path / name)
    for name in ("pyproject.toml", "setup.py", "CMakeLists.txt", "package.xml"):
        shutil.copy(CHECKOUT / name, tmp_path)
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/pyvenv.cfg").write_text("include-system-site-packages = false\n")
    for name in ("python", "pip"):
        (tmp_path / ".venv/bin" / name).write_text(PYTHON)
        (tmp_path / ".venv/bin" / name).chmod(0o755)
    return tmp_path


def set_up(folder, **settings):
    """Returns the finished process, and its calls of `pip install` for packages."""
    (folder / "calls").write_text("")
    environment = {"PATH": os.environ["PATH"], "CXX": "no-such-compiler", **settings}
    script = folder / "scripts/setup.sh"
    done = subprocess.run([script], env=environment, capture_output=True, text=True)
    calls = (folder / "calls").read_text().splitlines()
    return done, [call for call in calls if "pip install" in call and "pip>=" not in call]


def test_without_a_compiler_it_goes_on_and_a_second_run_installs_nothing(folder):
    done, installs = set_up(folder)
    assert done.returncode == 0 and "no C++ compiler" in done.stderr
    assert (folder / "install/setup.bash").is_file()
    assert installs[0].endswith("+cpu") and ",ros]" in installs[1] and ",speech," in installs[1]
    assert set_up(folder)[1] == []
    assert set_up(folder, CI="true")[0].returncode == 2


@pytest.mark.parametrize("settings", [{"TORCH": "cuda"}, {"CPU_BUILD_STATUS": "1"}])
def test_cuda_comes_on_request_or_with_a_warning(folder, settings):
    done, installs = set_up(folder, **settings)
    assert done.returncode == 0 and "torch==" in installs[-2] and "+cpu" not in installs[-2]
    assert ("set TORCH_CPU_INDEX" in done.stderr) == ("TORCH" not in settings)


def test_python_310_gets_the_flying_part_and_is_told_so(folder):
    done, installs = set_up(folder, IS_310="yes")
    assert done.returncode == 0 and "flying part only" in done.stderr
    assert len(installs) == 1 and "[mavlink,logs,speech,camera,ros]" in installs[0]


def test_a_named_index_never_falls_back_to_cuda(folder):
    done, installs = set_up(folder, CPU_BUILD_STATUS="1", TORCH_CPU_INDEX="file:///wheels")
    assert done.returncode == 2 and "TORCH_CPU_INDEX has no" in done.stderr
    assert len(installs) == 1 and "--index-url file:///wheels" in installs[0]


def test_a_sourced_ros_wins_over_the_wheels(folder):
    ros_python = folder / "ros_python"
    ros_python.write_text("#!/bin/sh\necho /opt/ros/jazzy/rclpy/__init__.py\n")
    ros_python.chmod(0o755)
    sourced = {"ROS_DISTRO": "jazzy", "PYTHON": str(ros_python)}
    done, installs = set_up(folder, **sourced)
    assert done.returncode == 2 and "rm -r .venv" in done.stderr and installs == []

    (folder / ".venv/pyvenv.cfg").write_text("include-system-site-packages = true\n")
    done, installs = set_up(folder, **sourced)
    assert done.returncode == 0
    assert not any("ros]" in call or "ros-build" in call for call in installs)
