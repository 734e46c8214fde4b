"""RotorPy as a simulator: its rotors, aerodynamics, airframes and integrators, our autopilot."""

import math
from typing import Any

import numpy as np

from narcp_ros.core.state import Commands, Floats, States
from narcp_ros.core.vehicle import limit
from narcp_ros.sim.autopilot import (
    GRAVITY_MPS2,
    PERIOD_S,
    Airframe,
    Autopilot,
    Bodies,
    level_quaternions,
    rotation_matrices,
)
from narcp_ros.support.errors import require
from narcp_ros.tasks.flight.scenarios import Episodes

AIRFRAMES = ("hummingbird", "crazyflie")
MIN_BATCH = 4  # below this, RotorPy's single-drone model is the quicker one
THRUST_AND_MOMENTS = "cmd_ctbm"

Arrays = dict[str, Floats]  # RotorPy's state or control, with one row for each drone


class _SingleModel:
    """RotorPy's numpy model, one drone after another."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        models = require("rotorpy.vehicles.multirotor", "rotorpy")
        self._model = models.Multirotor(parameters, control_abstraction=THRUST_AND_MOMENTS)

    def step(self, state: Arrays, control: Arrays, h_s: float) -> Arrays:
        self._model.integrator_kwargs = {"method": "RK45", "first_step": h_s}
        after = [
            self._model.step(_row(state, index), _row(control, index), h_s)
            for index in range(len(state["x"]))
        ]
        return {key: np.array([drone[key] for drone in after]) for key in state}


class _BatchedModel:
    """RotorPy's torch model of the same physics."""

    def __init__(self, parameters: dict[str, Any], count: int) -> None:
        self._torch = require("torch", "rotorpy")
        for module in ("roma", "torchdiffeq"):  # without them RotorPy fails only once it steps
            require(module, "rotorpy")
        models = require("rotorpy.vehicles.multirotor", "rotorpy")
        cpu = self._torch.device("cpu")
        self._model = models.BatchedMultirotor(
            models.BatchedMultirotorParams([parameters] * count, count, cpu),
            count,
            {"x": self._torch.zeros(count, 3, device=cpu)},
            cpu,
            control_abstraction=THRUST_AND_MOMENTS,
            integrator="rk4",
        )
        self._rows = self._torch.arange(count, device=cpu)
        self._motor_lag_s = parameters["tau_m"]

    def step(self, state: Arrays, control: Arrays, h_s: float) -> Arrays:
        torch = self._torch
        control = {**control, "cmd_thrust": control["cmd_thrust"][:, None]}
        now, held = (
            {key: torch.from_numpy(value) for key, value in arrays.items()}
            for arrays in (state, control)
        )
        count = math.ceil(h_s / self._motor_lag_s - 1e-9)  # a longer fixed step misreads the motors
        # RotorPy draws motor noise even when it is zero, which would disturb a trainer's seed.
        with torch.inference_mode(), torch.random.fork_rng(devices=[]):
            for _ in range(count):
                now = self._model.step(now, held, h_s / count, self._rows)
        return {key: value.numpy() for key, value in now.items()}


def _row(arrays: Arrays, index: int) -> Arrays:
    return {key: value[index] for key, value in arrays.items()}


class RotorPySimulator:
    """Flies the pursuers in RotorPy, and puts the targets exactly on their paths."""

    def __init__(self, airframe: str = AIRFRAMES[0]) -> None:
        known = require(f"rotorpy.vehicles.{airframe}_params", "rotorpy").quad_params
        self._parameters = known
        self._airframe = Airframe(
            mass_kg=known["mass"],
            inertia_kgm2=(known["Ixx"], known["Iyy"], known["Izz"]),
            tilt_gain_per_s2=known["kp_att"],
            tilt_damping_per_s=known["kd_att"],
            motor_lag_s=known["tau_m"],
        )
        self._model: _SingleModel | _BatchedModel = _SingleModel(known)
        self._count = 1

    def reset(self, episodes: Episodes) -> tuple[States, States]:
        own, count, known = episodes.own, len(episodes), self._parameters
        if count != self._count:
            self._model = _SingleModel(known) if count < MIN_BATCH else _BatchedModel(known, count)
            self._count = count
        rotors = known["num_rotors"]
        hover_radps = math.sqrt(known["mass"] * GRAVITY_MPS2 / (rotors * known["k_eta"]))
        self._state: Arrays = {
            "x": np.array(own.position, dtype=float),
            "v": np.array(own.velocity, dtype=float),
            "q": level_quaternions(own.yaw),
            "w": np.column_stack([np.zeros((count, 2)), own.yaw_rate]),
            "wind": np.zeros((count, 3)),
            "rotor_speeds": np.full((count, rotors), hover_radps),
        }
        self._autopilot = Autopilot(self._airframe, episodes.lag_factor)
        self._top = episodes.top_speeds
        return own, episodes.target

    def step(
        self, commands: Commands, target: States, wind_mps: Floats, dt_s: float
    ) -> tuple[States, States]:
        wanted = limit(commands, self._top).to_array()
        count = math.ceil(dt_s / PERIOD_S - 1e-9)
        self._state["wind"] = np.zeros((self._count, 3)) + wind_mps
        for _ in range(count):
            thrust_n, torque_nm = self._autopilot.update(self._bodies(), wanted, dt_s / count)
            control = {"cmd_thrust": thrust_n, "cmd_moment": torque_nm}
            self._state = self._model.step(self._state, control, dt_s / count)
        return States.from_array(self._bodies().to_states()), target

    def _bodies(self) -> Bodies:
        state = self._state
        return Bodies(state["x"], state["v"], rotation_matrices(state["q"]), state["w"])

    def close(self) -> None:
        """There is nothing to release."""
