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
PIP = ("-m", "pip", "install", "--no-build-isolation", "--no-compile", "--no-index")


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


def borrowing_venv(folder, *system):
    """A venv that sees the `system` folders, and behind them this environment's libraries.

    So pip resolves an extra with nothing to download. Their .pth files, the editable install among
    them, are not run. Returns its Python, its own packages' folder and the options of `run`.
    """
    venv.create(folder / "venv", symlinks=True, system_site_packages=not HAS_WHEELS)
    own_packages = next((folder / "venv").glob("lib/python*/site-packages"))
    borrowed = [*map(str, system), site.getsitepackages()[0]]
    (own_packages / "borrowed.pth").write_text("\n".join(borrowed))
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    outside = os.pathsep.join(
        path for path in paths if path and "narcp_ros" not in Path(path).parts
    )
    options = {"cwd": folder, "env": {**os.environ, "PYTHONPATH": outside}}
    return folder / "venv/bin/python", own_packages, options


def test_a_model_loads_in_a_venv_over_a_system_with_old_numpy_and_scipy(wheel, tmp_path):
    old = Path(os.environ.get("NARCP_TEST_OLD_SYSTEM") or CHECKOUT / ".venv/old_system")
    if not (old / ".narcp-packages").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run scripts/install_old_system.sh")
    python, _, options = borrowing_venv(tmp_path, old / "packages")
    pip = [python, *PIP, "--find-links", old / "wheels"]
    run(*pip, "numpy>=2", **options)  # as the newest releases of our libraries make it do
    broken = subprocess.run([python, "-c", "import scipy.optimize"], capture_output=True, **options)
    assert broken.returncode and b"numpy" in broken.stderr

    run(*pip, f"narcp_ros[torch] @ {wheel.as_uri()}", **options)
    program = (
        "import contourpy, narcp_ros; print(narcp_ros.load_pilot('fast', engine='torch').engine); "
        "print(contourpy.contour_generator(z=[[0, 2], [0, 2]]).lines(1)[0][:, 0].tolist())"
    )
    assert run(python, "-c", program, **options).splitlines() == ["torch", "[0.5, 0.5]"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_pip_install_flies_without_the_checkout(source, repository, wheel, tmp_path):
    python, own_packages, options = borrowing_venv(tmp_path)
    url = wheel.as_uri() if source == "wheel" else f"git+{repository.as_uri()}"
    run(python, *PIP, f"narcp_ros{EXTRA} @ {url}", **options)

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
