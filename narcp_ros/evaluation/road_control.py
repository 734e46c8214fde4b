"""The road benchmark's control: a PD with a braking curve and a lead, tuned for each vehicle."""

from dataclasses import replace

import numpy as np

from narcp_ros.core.state import Commands, Floats
from narcp_ros.core.vehicle import Vehicles
from narcp_ros.evaluation.road_world import HEIGHT_M, draw_cars, fly_road
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.flight.world import World
from narcp_ros.tasks.interface import FIRST_TRAINING_SEED
from narcp_ros.tasks.station.observation import Differentiator

ROUNDS, TRIED, KEPT = 6, 32, 7
MILDER, ROADS = (1.0, 0.87, 0.75, 0.6), 10
JERK_MARGIN = 0.85  # in that comparison; without it, a rare bend sets some swinging for good
FIRST_SPREAD = (0.5, 0.7, 0.7, 0.3)  # of the gains' logarithms
LEAST_SPREAD = 0.08
CLIMB_GAIN_PER_S = 0.5  # the height is not scored


class RoadControl:
    """`gains` (N, 4): on the error (1/s) and its rate, the braking (m/s^2) and the lead (s)."""

    def __init__(self, gains: Floats) -> None:
        self._gains, self._differentiator = gains, Differentiator()

    def __call__(self, world: World) -> Commands:
        own, car = world.sensed()
        on_error, on_rate, braking_mps2, lead_s = self._gains.T[:, :, None]
        error = car.position - own.position
        off_m = np.maximum(np.hypot(error[:, :1], error[:, 1:2]), 1e-9)
        velocity = (
            car.velocity
            + error * np.minimum(on_error, np.sqrt(2 * braking_mps2 / off_m))
            + on_rate * (car.velocity - own.velocity)
            + lead_s * self._differentiator.update(car.velocity, STEP_S)
        )
        velocity[:, 2] = CLIMB_GAIN_PER_S * (error[:, 2] + HEIGHT_M)
        return Commands(velocity, np.zeros(len(own)))


def tune_for_road(vehicles: Vehicles, rounds: int = ROUNDS) -> Floats:
    """Each vehicle's gains, for the least product of its `road` error and its `dash` time.

    A cross-entropy search, on a new road in each round. It ends on the edge of swinging, so its
    result and some milder ones are then compared on several roads. No evaluation flies any of them.
    """
    count, rng = len(vehicles.delay_s), np.random.default_rng(0)
    response_s = vehicles.velocity_lag_s + vehicles.delay_s
    guess = [0.8 / response_s, np.full(count, 0.5), vehicles.max_acceleration_mps2, response_s]
    mean, spread = np.log(guess).T, np.diag(FIRST_SPREAD)
    for number in range(rounds):
        tried = mean[:, None] + rng.normal(size=(TRIED, 4)) @ spread
        best = _ranked(vehicles, tried, 1, number)[:, :KEPT]
        moves, mean = best - mean[:, None], best.mean(axis=1)
        covariance = moves.swapaxes(1, 2) @ moves / KEPT + LEAST_SPREAD**2 * np.eye(4)
        spread = np.linalg.cholesky(covariance).swapaxes(1, 2)
    milder = mean[:, None] + np.outer(np.log(MILDER), [1, 1, 1, 0])
    softer = replace(vehicles, max_jerk_mps3=JERK_MARGIN * vehicles.max_jerk_mps3)
    gains: Floats = np.exp(_ranked(softer, np.hstack([best[:, :2], milder]), ROADS, rounds)[:, 0])
    return gains


def _ranked(vehicles: Vehicles, tried: Floats, roads: int, number: int) -> Floats:
    """The logarithms of gains, shape (vehicles, any, 4), with each vehicle's best first."""
    count, each, _ = tried.shape
    seed, control = (
        FIRST_TRAINING_SEED + number,
        RoadControl(np.exp(tried.reshape(-1, 4)).repeat(roads, 0)),
    )
    cars = np.tile(draw_cars(seed, roads), (1, count * each, 1))
    flown = fly_road(control, vehicles.take(np.arange(count).repeat(each * roads)), cars, seed)
    cost = (np.log(flown.road_m * flown.dash_s) + ~flown.settled).reshape(count, each, roads)
    order = (cost.mean(axis=2) + cost.max(axis=2)).argsort(axis=1)
    return np.take_along_axis(tried, order[:, :, None], axis=1)
