"""The road benchmark: one pilot on drawn vehicles, against a PD that is tuned for each of them."""

import time
from contextlib import closing
from typing import Any

import numpy as np

from narcp_ros.core.state import Commands, Floats
from narcp_ros.core.vehicle import Vehicle, Vehicles
from narcp_ros.evaluation.road_control import RoadControl, tune_for_road
from narcp_ros.evaluation.road_world import (
    HEIGHT_M,
    TOP_MPS,
    RoadScores,
    draw_cars,
    draw_road_vehicles,
    fly_road,
)
from narcp_ros.orders.order import Order
from narcp_ros.policy.pilot import Pilot
from narcp_ros.safety.limits import Limits
from narcp_ros.support.errors import NarcpError
from narcp_ros.tasks.flight.brief import Brief
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.world import World

VEHICLES, MAX_VEHICLES = 40, 200
OVERHEAD = Order("follow", distance_m=0, height_m=HEIGHT_M)


def evaluate_road(
    pilot: Pilot, count: int = VEHICLES, seed: int = 0, vehicle: Vehicle | None = None
) -> dict[str, Any]:
    """Fly `count` drawn vehicles, or `vehicle` so many times, each above a car of its own.

    Returns:
        Summaries of the pilot's scores and the `control`'s, the `ratio` of the two vehicle by
        vehicle, and each of the `flights`.
    """
    if not 1 <= count <= MAX_VEHICLES:
        raise NarcpError(f"Cannot fly {count} vehicles on the road; ask for 1 to {MAX_VEHICLES}.")
    vehicles = Vehicles.of(*[vehicle] * count) if vehicle else draw_road_vehicles(seed, count)
    cars = draw_cars(seed, count)
    flown = fly_pilot(pilot, vehicles, cars, seed)
    control = fly_road(RoadControl(tune_for_road(vehicles)), vehicles, cars, seed)
    columns = vars(vehicles) | vars(flown) | {f"control_{k}": v for k, v in vars(control).items()}
    return {
        **_summary(flown),
        "control": _summary(control),
        "ratio": {
            "road": _spread(flown.road_m / control.road_m),
            "dash": _spread(flown.dash_s / control.dash_s),
        },
        "flights": [{k: v[row].item() for k, v in columns.items()} for row in range(count)],
    }


class GuidedBatch:
    """Flies one order on a batch of vehicles, as `Pilot.decide` would: guided, and with no filter.

    Unless these are `first` flights, the pilot keeps what it has learned of each vehicle.
    """

    def __init__(
        self, pilot: Pilot, order: Order, count: int, period_s: float = STEP_S, first: bool = True
    ) -> None:
        pilot.for_places()  # refuses one that cannot fly the order
        self._pilot, self._period_s, self._limits = pilot, period_s, pilot.limits
        self._sent: Floats | None = None
        pilot.reset()
        pilot.limits = Limits(max_speed=TOP_MPS)
        pilot.guidance.reset([order] * count)
        if first:
            pilot.learner.start_from(pilot.learner.start)

    def __call__(self, world: World) -> Commands:
        pilot, scene, dt_s = self._pilot, world.scene(), self._period_s
        if pilot.reads_vehicle:
            pilot.learner.note(scene.own, self._sent, dt_s)
            pilot.learn(dt_s)
        brief = Brief.guided(pilot.guidance, scene, world.standoff_m, pilot.colours, dt_s)
        commands = pilot.commands(brief, dt_s, time.perf_counter())
        assert commands
        self._sent = commands.to_array()
        return commands

    def close(self) -> None:
        self._pilot.reset()
        self._pilot.limits = self._limits


def fly_pilot(
    pilot: Pilot, vehicles: Vehicles, cars: Floats, noise_seed: int, first: bool = True
) -> RoadScores:
    with closing(GuidedBatch(pilot, OVERHEAD, cars.shape[1], first=first)) as control:
        return fly_road(control, vehicles, cars, noise_seed)


def _spread(values: Floats) -> dict[str, float]:
    return {"median": float(np.median(values)), "worst": float(values.max())}


def _summary(scores: RoadScores) -> dict[str, Any]:
    spreads = {name: _spread(vars(scores)[name]) for name in ("road_m", "dash_s", "overshoot_m")}
    return {**spreads, "never_settle": int((~scores.settled).sum())}
