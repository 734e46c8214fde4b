"""The package as users get it: from a wheel, from git, and from colcon."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

from narcp_ros.nodes.names import NODES

CHECKOUT = Path(__file__).parents[2]
SOURCES = ("narcp_ros", "training", "config", "pyproject.toml", "setup.py", "README.md", "LICENSE")
# The `ros` extra is the community wheels, which a sourced ROS 2 has no use for.
HAS_WHEELS = any(metadata.distributions(name="ros-jazzy-rclpy"))
EXTRA = "[ros]" if HAS_WHEELS else ""


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the sources as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    for name in SOURCES:
        if (CHECKOUT / name).is_dir():
            junk = shutil.ignore_patterns("__pycache__")
            shutil.copytree(CHECKOUT / name, folder / name, ignore=junk)
        else:
            shutil.copy(CHECKOUT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Sources"]):
        run(*git, *words, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, repository)
    return next(folder.glob("*.whl"))


def test_a_wheel_holds_every_file_of_the_package(wheel):
    packed = set(zipfile.ZipFile(wheel).namelist())
    for folder, packed_as in (
        ("narcp_ros", "narcp_ros"),
        ("config", "narcp_ros/config"),
        ("training/narcp_training", "narcp_training"),
        ("training/configs", "narcp_training/configs"),
    ):
        files = (path for path in (CHECKOUT / folder).rglob("*") if path.is_file())
        names = {f"{packed_as}/{path.relative_to(CHECKOUT / folder)}" for path in files}
        assert {name for name in names - packed if "__pycache__" not in name} == set()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_pip_install_flies_without_the_checkout(source, repository, wheel, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True, system_site_packages=not HAS_WHEELS)
    python = tmp_path / "venv/bin/python"
    # It borrows this environment's libraries, so pip resolves the extra with nothing to download.
    # Their .pth files, the editable install among them, are not run.
    own_packages = next((tmp_path / "venv").glob("lib/python*/site-packages"))
    (own_packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    outside = os.pathsep.join(
        path for path in paths if path and "narcp_ros" not in Path(path).parts
    )
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": outside}}
    url = wheel.as_uri() if source == "wheel" else f"git+{repository.as_uri()}"
    pip = ["-m", "pip", "install", "--no-build-isolation", "--no-compile", "--no-index"]
    run(python, *pip, f"narcp_ros{EXTRA} @ {url}", **options)

    where = run(python, "-c", "import narcp_ros; print(*narcp_ros.__path__)", **options)
    assert where.strip() == str(own_packages / "narcp_ros")
    policy = "fast" if source == "wheel" else "classical"
    fly = ["fly", "--policy", policy, "--seconds", 3, "--out", "out", "--json"]
    result = json.loads(run(tmp_path / "venv/bin/narcp", *fly, **options))
    assert result["complete"] and result["general"] > 30
    # There are no generated messages here.
    assert (tmp_path / "out/policy.log").read_text().count("telemetry is off") == 1
    assert result["latency_source"] == "/diagnostics"
    assert result["latency_ms"]["p50"] > 0 and 0 < result["fresh_share"] <= 1


@pytest.mark.messages
def test_a_colcon_build_runs_the_checkout_and_has_every_node(tmp_path):
    import narcp_ros.msg

    prefix = Path(narcp_ros.msg.__file__).parents[5]
    where = run(sys.executable, "-c", "import narcp_ros; print(narcp_ros.__file__)", cwd=tmp_path)
    assert Path(where.strip()) == CHECKOUT / "narcp_ros/__init__.py"
    executables = prefix / "lib/narcp_ros"
    assert {path.name for path in executables.iterdir()} >= {"narcp", *NODES}
    for launch_file in (CHECKOUT / "launch").glob("*.launch.py"):
        assert (prefix / "share/narcp_ros/launch" / launch_file.name).is_file()
    bad = [executables / "sim", "--ros-args", "-p", "scenario:=spiral"]
    done = subprocess.run(bad, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and "The parameter scenario is 'spiral'" in done.stderr
