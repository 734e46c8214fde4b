"""What the user chooses about a task, on the command line or in a training config."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field, model_validator

from narcp_ros.core.vehicle import NOMINAL, Vehicle
from narcp_ros.support.schema import Share, Strict

Amount = Annotated[float, Field(ge=0, le=100)]


class Randomise(Strict):
    """Upper ends of what is drawn anew for each round of episodes."""

    lag_factor: float = Field(default=1.0, ge=1, le=5)  # from its inverse up to this
    position_noise_m: Amount = 0.0
    velocity_noise_mps: Amount = 0.0
    delay_s: Amount = 0.0
    lost_share: Share = 0.0
    gust_mps: Amount = 0.0


class Variety(Strict):
    """How training episodes differ from the benchmark's."""

    near_share: Share = 0.55  # of starts: close to the goal, already moving
    wide_share: Share = 0.2  # up to 200 m away, on any side; the rest are the scenario's own
    colours: tuple[str, ...] = Field(
        default=(
            "red",
            "blue",
            "green",
            "black",
            "white",
            "yellow",
            "crimson",
            "teal",
            "dark grey",
        ),
        min_length=1,
    )
    randomise: Randomise = Randomise()

    @model_validator(mode="after")
    def _check(self) -> Variety:
        if self.near_share + self.wide_share > 1:
            raise ValueError("near_share and wide_share must add up to 1 at most")
        return self


@dataclass(frozen=True)
class Setup:
    """A task uses what applies to it."""

    scenario: Any = None  # a name, or the task's own kind of object; None for its usual one
    subtask: Any = None  # likewise: the part that the policy flies; None for all of it
    vehicle: Vehicle = NOMINAL  # that the candidates' rewards assume
    lookahead_s: tuple[float, ...] = ()  # of the candidates' rewards, for each axis
    power: float = 1.0  # on the errors, in those rewards
    variety: Variety = field(default_factory=Variety)
