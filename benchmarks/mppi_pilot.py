"""Stock pytorch-mppi as a pilot that flies east, on the map that guidance gets."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from pytorch_mppi import MPPI

from narcp_ros.core.obstacles import Obstacles
from narcp_ros.core.state import Commands, States
from narcp_ros.core.vehicle import NOMINAL
from narcp_ros.safety.limits import Limits

SAMPLES, STEP_S = 512, 0.1
HIT_COST = 30.0  # a step, against 1 for each m/s that it is short of its speed


@dataclass(frozen=True)
class Tuning:
    speed_mps: float = 6.0
    horizon: int = 30
    noise_mps: float = 4.0
    temperature: float = 0.3
    margin_m: float = 0.6  # beyond the clearance, from where room costs
    room_cost: float = 10.0


class MppiPilot:
    """Call it once a period. It knows the vehicle exactly, and its nose follows its course."""

    def __init__(
        self,
        sense: Callable[[], tuple[States, Obstacles | None]],
        limits: Limits,
        half_width_m: float,
        tuning: Tuning,
    ) -> None:
        torch.manual_seed(0)
        torch.set_num_threads(1)
        self._sense, self._limits, self._tuning = sense, limits, tuning
        self._half_width_m, self._obstacles = half_width_m, None
        most = torch.tensor([limits.max_speed, limits.max_speed, limits.max_climb])
        self._mppi = MPPI(
            self._moved,
            lambda state, action: torch.zeros(len(state)),
            nx=6,
            noise_sigma=torch.diag(torch.tensor([1.0, 1.0, 0.4]) * tuning.noise_mps**2),
            num_samples=SAMPLES,
            horizon=tuning.horizon,
            terminal_state_cost=self._cost,  # of whole paths, so that the map is asked once
            lambda_=tuning.temperature,
            u_min=-most,
            u_max=most,
            u_init=torch.tensor([tuning.speed_mps / 2, 0.0, 0.0]),
            U_init=torch.tensor([[tuning.speed_mps, 0.0, 0.0]]).repeat(tuning.horizon, 1),
        )

    def __call__(self) -> Commands:
        own, self._obstacles = self._sense()
        velocity = self._mppi.command(torch.tensor(own.to_array()[0, :6], dtype=torch.float32))
        east, north, _ = self._mppi.U[:8].mean(dim=0).tolist()
        off_rad = math.remainder(math.atan2(north, east + 1.0) - own.yaw[0], math.tau)
        return Commands(velocity.numpy().astype(float)[None], np.array([3 * off_rad]))

    def _moved(self, state: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        change = (action - state[:, 3:]) * -math.expm1(-STEP_S / NOMINAL.velocity_lag_s)
        most_mps = NOMINAL.max_acceleration_mps2 * STEP_S
        change = change * (most_mps / change.norm(dim=1, keepdim=True).clamp(min=most_mps))
        moved = state[:, :3] + (state[:, 3:] + change / 2) * STEP_S
        return torch.cat([moved, state[:, 3:] + change], dim=1)

    def _cost(self, states: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        limits, tuning, paths = self._limits, self._tuning, states[0].numpy().astype(float)
        _, y, z = np.moveaxis(paths[..., :3], -1, 0)
        spare_m = np.min(
            [self._half_width_m - abs(y), z - limits.floor, limits.ceiling - z], axis=0
        )
        if self._obstacles:
            within_m = limits.obstacle_clearance + tuning.margin_m
            distance_m = self._obstacles.distance_m(paths[..., :3], within_m)
            spare_m = np.minimum(spare_m, distance_m - limits.obstacle_clearance)
        costs = abs(tuning.speed_mps - paths[..., 3]) + 0.05 * abs(z - 4.0)
        costs += tuning.room_cost * (1 - spare_m / tuning.margin_m).clip(0.0) ** 2
        costs += HIT_COST * np.maximum.accumulate(spare_m < 0.15, axis=1)
        return torch.tensor(costs.sum(axis=1), dtype=torch.float32)[None]
