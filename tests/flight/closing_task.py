"""A drone's task from outside the package, with a scenario, a score and an end of its own."""

import numpy as np

from narcp_ros.tasks import Outcome
from narcp_ros.tasks.flight.scenarios import Scenario
from narcp_ros.tasks.pursuit.task import Pursuit


class Closing(Pursuit):
    name, terminates, steps = "closing", True, 200
    scenarios = {"slow": Scenario("slow", target_speed_mps=(0.1, 0.2))}  # noqa: RUF012

    def judge(self, truth):
        gap_m = np.abs(super().judge(truth).measures["errors"][:, 2])
        return Outcome(-gap_m, gap_m < 0.1, {"gap_m": gap_m})

    def score(self, outcomes, live):
        return {"last_gap": outcomes.measures["gap_m"][-1]}
