"""Import paths of earlier releases. Each re-exports what its modules hold today."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PURSUIT = ("actions", "observation", "scores", "standoff")
_BESIDE_PURSUIT = ("tasks.observation", "tasks.flight.errors", "core.vehicle")
_FLY = ("episode", "isolation", "log", "plan", "plot", "processes", "run", "summary")

# A former module, and where its names are now. One with no successor only held other modules.
MOVED: dict[str, tuple[str, ...]] = {
    "exceptions": ("support.errors",),
    "files": ("support.files",),
    "schema": ("support.schema",),
    "yaml_file": ("support.yaml_file",),
    "bridges.frames": ("core.frames",),
    "bridges.geodesy": ("core.geodesy",),
    "bridges.mavlink.stand_in": ("bridges.stand_in.pair", "bridges.rehearsal"),
    "cli.common": ("support.console", "policy.arguments"),
    "estimation.rotation": ("core.rotation",),
    "flight": (),
    **{f"flight.{name}": (f"tools.fly.{name}",) for name in _FLY},
    "monitoring": (),
    "monitoring.layouts": ("tools.monitor.layouts",),
    "nodes.convert": ("bridges.ros_messages",),
    "nodes.stand_in": ("nodes.autopilot_links",),
    "policy.lookahead": ("tasks.pursuit.lookahead",),
    "pursuit": (),
    **{f"pursuit.{name}": (f"tasks.pursuit.{name}", *_BESIDE_PURSUIT) for name in _PURSUIT},
    "pursuit.scenarios": ("tasks.flight.scenarios",),
    "pursuit.state": ("core.state",),
    "pursuit.targets": ("tasks.flight.targets",),
    "safety.hostile": ("evaluation.hostile",),
    "safety.reasons": ("core.faults",),
    "sim.interface": ("tasks.flight.simulator",),
    "sim.sensor": ("tasks.flight.sensor",),
    "sim.vehicle": ("core.vehicle",),
    "sim.vehicle_file": ("core.vehicle_file",),
    "sim.world": ("tasks.flight.world",),
}
RENAMED = {"pursuit.scores": {"Task": "Subtask", "TASKS": "SUBTASKS", "get_task": "get_subtask"}}
_PREFIX = "narcp_ros."


class _FormerPaths:
    """Both a finder and a loader, as Python's import system knows them."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX) or (homes := MOVED.get(name[len(_PREFIX) :])) is None:
            return None
        return ModuleSpec(name, self, is_package=not homes)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary module will do."""

    def exec_module(self, module: ModuleType) -> None:
        former = module.__name__[len(_PREFIX) :]
        for home in reversed(MOVED[former]):
            names = vars(importlib.import_module(_PREFIX + home))
            vars(module).update({k: v for k, v in names.items() if not k.startswith("_")})
        for old, new in RENAMED.get(former, {}).items():
            setattr(module, old, getattr(module, new))


def install() -> None:
    # First, because an upgraded checkout can keep an empty folder under a former name.
    sys.meta_path.insert(0, _FormerPaths())
