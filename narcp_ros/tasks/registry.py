"""Tasks by name: built in, registered by an installed package, or named by the user's module."""

from importlib.metadata import EntryPoint

from narcp_ros.support.errors import NarcpError, check_choice
from narcp_ros.support.plugins import import_named, installed
from narcp_ros.tasks.interface import Task

ENTRY_POINTS = "narcp_ros.tasks"
DEFAULT_TASK = "pursuit"
BUILT_IN = {
    DEFAULT_TASK: "narcp_ros.tasks.pursuit.task:Pursuit",
    "station": "narcp_ros.tasks.station.task:Station",
    "road": "narcp_ros.tasks.road.task:Road",
}
TASK_HELP = f"{', '.join(BUILT_IN)}, an installed task's name, or module:Class"

TaskChoice = str | type[Task] | Task


def task_names() -> list[str]:
    return [*BUILT_IN, *installed(ENTRY_POINTS)]


def registered(name: str) -> type[Task] | None:
    """The task of this name, if any. It is safe on a name from a file: it imports no other."""
    if name in BUILT_IN:
        kind: type[Task] = EntryPoint(name, BUILT_IN[name], ENTRY_POINTS).load()
        return kind
    reference = installed(ENTRY_POINTS).get(name)
    return _imported(reference) if reference else None


def find_task(name: str) -> type[Task]:
    """The task that the user named on a command line or in a config."""
    if ":" in name:
        return _imported(name)
    if not (kind := registered(name)):
        check_choice("task", name, [*task_names(), "module:Class"])
    assert kind is not None
    return kind


def make_task(choice: TaskChoice = DEFAULT_TASK) -> Task:
    if isinstance(choice, Task):
        return choice
    return (find_task(choice) if isinstance(choice, str) else choice)()


def reference_to(task: Task) -> str:
    """Its `module:Class`."""
    return f"{type(task).__module__}:{type(task).__qualname__}"


def _imported(reference: str) -> type[Task]:
    kind = import_named("task", reference)
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        raise NarcpError(f"{reference} is not a task; name a subclass of narcp_ros.tasks.Task.")
    lacking = [name for name in ("name", "language", "steps") if not hasattr(kind, name)]
    if lacking := [*lacking, *sorted(kind.__abstractmethods__)]:
        raise NarcpError(f"The task {reference} is not whole; give it {', '.join(lacking)}.")
    return kind
