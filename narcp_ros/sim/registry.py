"""Simulators by name. Options ride in the name, so one string selects alike everywhere."""

from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.sim.isaac.client import IsaacSimulator
from narcp_ros.sim.isaac.process import find_interpreter
from narcp_ros.sim.rotorpy import AIRFRAMES, RotorPySimulator
from narcp_ros.support.errors import NarcpError, check_choice
from narcp_ros.support.plugins import import_named, installed
from narcp_ros.tasks.flight.simulator import Simulator

ENTRY_POINTS = "narcp_ros.simulators"
_OPTIONS: dict[str, tuple[str, ...]] = {
    "builtin": (),
    "rotorpy": AIRFRAMES,
    "isaac": ("cpu", "viewer"),
}
SIMULATORS = tuple(_OPTIONS)
SIMULATOR_HELP = (
    "builtin, rotorpy[:hummingbird|:crazyflie], isaac[:cpu][:viewer] with NARCP_ISAAC_PYTHON "
    "set, an installed simulator's name, or module:name (default: builtin)"
)


def check_simulator(name: str, vehicle: Vehicle = NOMINAL) -> tuple[str, list[str]]:
    """Refuse a choice that cannot work, starting nothing. Returns the simulator and its options."""
    kind, *options = (part.strip() for part in name.lower().split(":"))
    if kind in SIMULATORS:
        _check_options(name, kind, options)
    else:
        kind, options = _plugged_in(name)
    if kind != "builtin" and vehicle != NOMINAL:
        raise NarcpError(
            f"A vehicle shapes only the built-in simulator, and {kind} has its own airframe; "
            "drop the vehicle or choose builtin."
        )
    if kind == "isaac":
        find_interpreter()
    return kind, options


def _check_options(name: str, kind: str, options: list[str]) -> None:
    if options and not _OPTIONS[kind]:
        raise NarcpError(f"The simulator {kind} has no options; write {kind!r}, not {name!r}.")
    for option in options:
        check_choice(f"{kind} option", option, _OPTIONS[kind])
    if kind == "rotorpy" and len(options) > 1:
        raise NarcpError(f"{name!r} names several airframes; keep one.")


def _plugged_in(name: str) -> tuple[str, list[str]]:
    """The `module:name` of another package's simulator, and its options."""
    kind, *options = (part.strip() for part in name.split(":"))
    others = installed(ENTRY_POINTS)
    if kind not in others and not options:
        check_choice("simulator", kind, [*SIMULATORS, *others, "module:name"])
    reference = others.get(kind) or f"{kind}:{options.pop(0)}"
    import_named("simulator", reference)
    return reference, options


def make_simulator(name: str = "builtin", vehicle: Vehicle = NOMINAL) -> Simulator:
    """Start a simulator, which the caller must close.

    `vehicle` shapes the built-in one; the others have their own airframes. Where it has no other
    use, as it has in a trainer's look-ahead, pass it to `check_simulator` first.
    """
    kind, options = check_simulator(name)
    if kind == "rotorpy":
        return RotorPySimulator(*options)
    if kind == "isaac":
        return IsaacSimulator(gpu="cpu" not in options, viewer="viewer" in options)
    if kind == "builtin":
        return BuiltinSimulator(vehicle)
    simulator: Simulator = import_named("simulator", kind)(*options)
    return simulator
