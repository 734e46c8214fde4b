"""What a policy is asked to do. Only this package knows what axes and quantities mean."""

from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.task import FlightTask
from narcp_ros.tasks.interface import Outcome, Task
from narcp_ros.tasks.language import Language, NumberFormat, SubPolicy
from narcp_ros.tasks.observation import Observation

__all__ = [
    "Brief",
    "FlightTask",
    "Language",
    "NumberFormat",
    "Observation",
    "Outcome",
    "SubPolicy",
    "Task",
]
