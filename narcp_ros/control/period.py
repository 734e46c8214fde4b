"""What one control period came to."""

from dataclasses import dataclass

from narcp_ros.control.deciding import Answer
from narcp_ros.core.faults import Fault, Mode, Reason
from narcp_ros.core.state import Command, Commands
from narcp_ros.guidance.progress import Progress
from narcp_ros.safety.filter import Filtered


@dataclass(frozen=True)
class Period:
    """The filtered commands, and how they came about. Singular names are the first flight's."""

    mode: Mode
    commands: Commands
    progress: Progress
    fault: Fault | None = None
    filtered: Filtered | None = None
    flown: Answer | None = None  # the decision behind the command, which may be an earlier one
    answers: tuple[Answer, ...] = ()  # those that finished in this period, in order
    fresh: bool = False
    missed_deadline: bool = False
    filter_ms: float = 0.0

    @property
    def command(self) -> Command:
        return self.commands.one()

    @property
    def overrides(self) -> tuple[Reason, ...]:
        """Why the safety filter changed the command, the gravest reason first."""
        return self.filtered.reasons() if self.filtered else ()

    @property
    def reason(self) -> Reason:
        return self.fault.reason if self.fault else next(iter(self.overrides), Reason.NONE)

    @property
    def timed(self) -> Answer | None:
        """The decision whose latency to report. A fallback's would flatter a slow model."""
        answers = self.answers[:-1] if self.mode is Mode.FALLBACK else self.answers
        return answers[-1] if answers else None
