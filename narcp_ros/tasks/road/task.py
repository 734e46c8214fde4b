"""Hold a place up to 100 m away and at road speed. The decoder and the scores are `station`'s."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from narcp_ros.core.state import Bools, Floats
from narcp_ros.core.vehicle import NOMINAL, Vehicles
from narcp_ros.tasks.flight.simulator import Simulator
from narcp_ros.tasks.interface import Batch
from narcp_ros.tasks.observation import Observation
from narcp_ros.tasks.road import lookahead
from narcp_ros.tasks.road.description import DESCRIBED, Columns, describe, undescribed
from narcp_ros.tasks.road.drill import RoadDrill
from narcp_ros.tasks.road.language import LANGUAGE
from narcp_ros.tasks.road.observation import RoadObserver
from narcp_ros.tasks.station.task import Station


class Road(Station):
    name = "road"
    language = LANGUAGE
    reach_m = 100.0
    reads_vehicle = True
    training: ClassVar[Mapping[str, Any]] = {
        "actions": "continuous",
        # The reward itself looks to the end of a stop, so nothing later need be credited.
        "ppo": {"gamma": 0, "samples": 32, "entropy": [0.09, 0.09]},
        "consistency": {"weight": 0.005, "share": 0.03125},
        "optimiser": {"kind": "muon", "attention_factor": 1.5, "batch_states": 32},
        "rollout": {"environments": 128, "steps": 1, "collections": 4},
    }

    def start_training(self, rng: np.random.Generator, count: int, simulator: Simulator) -> Batch:
        """On vehicles of every description, unless the user chose one."""
        chosen = None if self.setup.vehicle == NOMINAL else self.setup.vehicle
        return RoadDrill(self.draw_training(rng, count), simulator, rng, chosen)

    def observer(self) -> RoadObserver:
        return RoadObserver()

    def describe(self, vehicles: Vehicles, known: Bools) -> Columns:
        return describe(vehicles, known)

    def candidate_rewards(self, seen: Observation, values: Floats) -> Floats:
        if DESCRIBED not in seen:  # as in a recording
            seen = seen.with_columns(**undescribed(len(seen)))
        return lookahead.candidate_rewards(seen, values)
