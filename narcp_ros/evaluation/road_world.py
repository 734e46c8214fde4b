"""The road benchmark's world: drawn vehicles, and a car that drives, stands and then leaps away."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.core.state import Bools, Commands, Floats, States
from narcp_ros.core.vehicle import NOMINAL, TopSpeeds, Vehicles
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.tasks.flight.scenarios import STEP_S, Sensing, calm_episodes
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

TOP_MPS, HEIGHT_M, DASH_M = 15.0, 8.0, 60.0
NOISE = Sensing(position_noise_m=0.02, velocity_noise_mps=0.02)
LAG_S, ACCELERATION_MPS2, JERK_MPS3, MAX_DELAY_S = (0.2, 1.0), (2.0, 8.0), (4.0, 60.0), 0.6
CAR_MPS, CAR_MPS2, CAR_MPS3, WHIM_S = (5.0, 11.0), 1.2, 3.0, 2.5
# The steps at which each part of a flight begins.
SCORED, BRAKING, STANDING, DASH, SETTLING, END = (
    round(time_s / STEP_S) for time_s in (20, 80, 90, 100, 130, 140)
)
ARRIVED_M, SETTLED_M = 0.5, 0.3
_VEHICLES, _CARS = 21, 22  # streams of random numbers


@dataclass(frozen=True)
class RoadScores:
    """Of N flights."""

    road_m: Floats  # root mean square
    dash_s: Floats  # the whole dash, for one that does not stay at its place
    overshoot_m: Floats
    settled: Bools


def draw_road_vehicles(seed: int, count: int) -> Vehicles:
    """Each is the same however many are drawn with it. It climbs as it flies level."""
    shares = np.random.default_rng([seed, _VEHICLES]).random((count, 4)).T
    lag_s, acceleration_mps2, jerk_mps3 = (
        low * (high / low) ** share
        for (low, high), share in zip((LAG_S, ACCELERATION_MPS2, JERK_MPS3), shares, strict=False)
    )
    yaw_lag_s, delay_s = np.full(count, NOMINAL.yaw_lag_s), MAX_DELAY_S * shares[3]
    return Vehicles(
        lag_s, yaw_lag_s, acceleration_mps2, delay_s, lag_s, acceleration_mps2, jerk_mps3
    )


def draw_cars(seed: int, count: int) -> Floats:
    """Each car's position and velocity at every step, shape (END + 1, count, 6)."""
    draws = np.random.default_rng([seed, _CARS]).random((count, END + 1, 3)).transpose(1, 2, 0)
    course_rad, leap_rad, _ = 2 * np.pi * draws[END]
    speed_mps, (pull, wanted) = np.zeros(count), np.zeros((2, 2, count))  # along and across
    velocity = np.zeros((END + 1, count), complex)
    for step in range(BRAKING):
        whim = (draws[step, 2] < STEP_S / WHIM_S) | (step == 0)
        wanted = np.where(whim, CAR_MPS2 * (2 * draws[step, :2] - 1), wanted)
        wanted[0] = np.where(speed_mps < CAR_MPS[0], abs(wanted[0]), wanted[0])
        wanted[0] = np.where(speed_mps > CAR_MPS[1], -abs(wanted[0]), wanted[0])
        pull = pull + np.clip(wanted - pull, -CAR_MPS3 * STEP_S, CAR_MPS3 * STEP_S)
        speed_mps = speed_mps + pull[0] * STEP_S
        course_rad = course_rad + pull[1] * STEP_S / np.maximum(speed_mps, 1.0)
        velocity[step + 1] = speed_mps * np.exp(1j * course_rad)
    slowing = np.linspace(1, 0, STANDING - BRAKING + 1)[:, None]
    velocity[BRAKING : STANDING + 1] = slowing * velocity[BRAKING]
    position = (np.cumsum(velocity, axis=0) - velocity / 2) * STEP_S
    position[DASH:] += DASH_M * np.exp(1j * leap_rad)
    flat = np.zeros(position.shape)
    return np.stack([position.real, position.imag, flat, velocity.real, velocity.imag, flat], 2)


def fly_road(
    control: Callable[[World], Commands], vehicles: Vehicles, cars: Floats, noise_seed: int
) -> RoadScores:
    """One flight for each vehicle, above its own car."""
    count = cars.shape[1]
    zero = np.zeros(count)

    def route(time_s: float, _own: States) -> States:
        now = cars[round(time_s / STEP_S)]
        return States(now[:, :3], now[:, 3:], zero, zero)

    calm = calm_episodes(States(np.tile([0, 0, HEIGHT_M], (count, 1)), cars[0, :, 3:], zero, zero))
    scenario = replace(calm.scenario, sensing=NOISE)
    episodes = replace(calm, scenario=scenario, vehicles=vehicles, top_speeds=TopSpeeds(TOP_MPS))
    world = World(BuiltinSimulator(), episodes, noise_seed, {ONLY_TARGET: Target(route)})
    offsets_m = np.zeros((END + 1, count, 2))
    for step in range(END):
        world.step(control(world))
        offsets_m[step + 1] = (world.own.position - world.target.position)[:, :2]
    return score_road(offsets_m)


def score_road(offsets_m: Floats) -> RoadScores:
    """From the drones' level offsets from their cars at every step, shape (END + 1, N, 2)."""
    off_m = np.linalg.norm(offsets_m, axis=2)
    steps_away = (off_m[DASH:END] > ARRIVED_M) * np.arange(1, END - DASH + 1)[:, None]
    beyond_m = -(offsets_m[DASH:] * offsets_m[DASH]).sum(axis=2) / off_m[DASH]
    return RoadScores(
        road_m=np.sqrt((off_m[SCORED + 1 : BRAKING + 1] ** 2).mean(axis=0)),
        dash_s=STEP_S * steps_away.max(axis=0),
        overshoot_m=np.maximum(beyond_m.max(axis=0), 0.0),
        settled=(off_m[SETTLING:] < SETTLED_M).all(axis=0),
    )
