"""How to start one simulated vehicle from the user's build of ArduCopter or PX4."""

import os
import random
from dataclasses import dataclass
from pathlib import Path

from narcp_ros.bridges.firmware import ARDUPILOT, FIRMWARES, Firmware
from narcp_ros.bridges.rehearsal import ADVISED_PARAMETERS, free_port
from narcp_ros.core.state import Vector
from narcp_ros.support.errors import NarcpError, require

USUAL_PATHS = {"ardupilot": "build/sitl/bin/arducopter", "px4": "build/px4_sitl_default/bin/px4"}
TAKE_OFF_SPEEDUP = 5  # ArduPilot's estimator needs 40 s before it arms
ARDUPILOT_PARAMETERS = {
    "FRAME_CLASS": 1,  # a quadrotor
    "FRAME_TYPE": 0,
    "LOG_BACKEND_TYPE": 0,
    # The simulated airframe, as ArduPilot's own scripts describe it. Guided mode's tune is stock.
    "MOT_THST_EXPO": 0.65,
    "MOT_THST_HOVER": 0.39,
    "ATC_RAT_YAW_P": 0.3,
    "ATC_RAT_YAW_I": 0.02,
    "SIM_BARO_RND": 0,
    **ADVISED_PARAMETERS["ardupilot"],
    # Sensors that count as calibrated, or it will not arm.
    **{f"INS_ACC{n}OFFS_{axis}": 0.001 for n in ("", 2) for axis in "XYZ"},
    **{f"INS_ACC{n}SCAL_{axis}": 1.001 for n in ("", 2) for axis in "XYZ"},
    **{
        f"COMPASS_OFS{n}_{axis}": offset
        for n in ("", 2, 3)
        for axis, offset in zip("XYZ", (5, 13, -18), strict=True)
    },
}
PX4_QUADROTOR = 10040  # the airframe of its built-in physics, SIH
PX4_INSTANCES = range(20, 250)  # far above those that people start by hand


@dataclass(frozen=True)
class Program:
    firmware: Firmware
    path: Path
    agent_port: int = 0  # of a DDS agent on loopback, for PX4; 0 keeps it from any


@dataclass(frozen=True)
class Berth:
    """What one vehicle is given: its id, its place, and two loopback UDP ports to send to."""

    system: int
    home: Vector  # a fix
    ground_port: int
    bridge_port: int


def program_of(sim: str) -> Program | None:
    """The program in a simulator's name, `ardupilot:PATH` or `px4:PATH`; None for any other."""
    name, _, text = sim.partition(":")
    if (firmware := FIRMWARES.get(name := name.strip().lower())) is None:
        return None
    fix = f"pass --firmware PATH, or write {name}:PATH, with {USUAL_PATHS[name]} of your checkout"
    if not text:
        raise NarcpError(f"The simulator {name} needs your own SITL program; {fix}.")
    path = Path(os.path.realpath(os.path.expanduser(text)))
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        raise NarcpError(f"{text[:200]} is not a program; {fix}.")
    if firmware is not ARDUPILOT and not (_px4_files(path) / "init.d-posix").is_dir():
        raise NarcpError(f"PX4's start-up scripts are not in {_px4_files(path)}; {fix}.")
    require("pymavlink", "mavlink")
    return Program(firmware, path)


def with_program(sim: str, path: str | None) -> str:
    """A simulator's name, with the path that was given apart from it."""
    if path is None:
        return sim
    if sim.strip().lower() not in FIRMWARES:
        raise NarcpError(
            f"--firmware goes with --sim ardupilot or --sim px4, not with {sim!r:.80}."
        )
    return f"{sim}:{path}"


def prepare(program: Program, berth: Berth, folder: Path) -> tuple[list[str], dict[str, str]]:
    """Write a vehicle's files to its empty folder, and return its command and its environment."""
    if program.firmware is ARDUPILOT:
        return _ardupilot(program.path, berth, folder), dict(os.environ)
    return _px4(program, berth, folder)


def _ardupilot(path: Path, berth: Berth, folder: Path) -> list[str]:
    defaults = folder / "defaults.parm"
    defaults.write_text("".join(f"{k} {v}\n" for k, v in ARDUPILOT_PARAMETERS.items()))
    options = {
        "model": "+",
        "speedup": TAKE_OFF_SPEEDUP,
        "defaults": defaults.name,
        "sysid": berth.system,
        "home": ",".join(f"{number:.8f}" for number in (*berth.home, 0)),
        "rc-in-port": free_port(),
        "serial0": f"udpclient:127.0.0.1:{berth.ground_port}",
        "serial1": f"udpclient:127.0.0.1:{berth.bridge_port}",
        **{f"serial{n}": "none:0" for n in (2, 5, 6, 7, 8)},  # each would be a TCP server
    }
    return [str(path), *(word for k, v in options.items() for word in (f"--{k}", str(v)))]


def _px4(program: Program, berth: Berth, folder: Path) -> tuple[list[str], dict[str, str]]:
    path = program.path
    # PX4 looks for these two scripts on PATH. The first runs before anything reads the id.
    parameters = {"MAV_SYS_ID": berth.system, **ADVISED_PARAMETERS["px4"]}
    (folder / "px4-rc.simulator").write_text(
        "".join(f"param set {name} {value}\n" for name, value in parameters.items())
        + ". etc/init.d-posix/px4-rc.simulator\n"
    )
    # Its own would send to ports 14540 and 14550, where a real vehicle's programs may listen.
    (folder / "px4-rc.mavlink").write_text(
        f"mavlink start -u {free_port()} -o {berth.ground_port} -r 400000 -m custom\n"
        f"mavlink start -u {free_port()} -o {berth.bridge_port} -r 400000 -m onboard\n"
    )
    latitude, longitude, altitude = berth.home
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith("PX4_")},
        "PATH": f"{folder}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "PX4_SYS_AUTOSTART": str(PX4_QUADROTOR),
        "PX4_SIMULATOR": "sihsim",
        "PX4_HOME_LAT": f"{latitude:.8f}",
        "PX4_HOME_LON": f"{longitude:.8f}",
        "PX4_HOME_ALT": f"{altitude:.3f}",
        "PX4_UXRCE_DDS_PORT": str(program.agent_port or free_port()),
        "PX4_UXRCE_DDS_NS": f"sitl_{berth.system}",
    }
    # An instance's number only names its lock and its socket, which must differ from all others.
    instance = random.SystemRandom().choice(PX4_INSTANCES[berth.system % 2 :: 2])
    command = [str(path), "-d", "-i", str(instance), "-w", str(folder), str(_px4_files(path))]
    return command, environment


def _px4_files(program: Path) -> Path:
    return program.parent.parent / "etc"
