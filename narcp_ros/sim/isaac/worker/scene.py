"""Every call to Isaac Gym: N environments of two rigid bodies, and the viewer.

Each call was compared with public code that runs on Isaac Gym: IsaacGymEnvs' vec_task.py and
ingenuity.py, Aerial Gym's IGE_env_manager.py, and Isaac Gym's apply_forces.py and gymtorch.py.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

# isort: off
from isaacgym import gymapi, gymtorch  # it refuses to load after torch
import numpy as np
import torch
# isort: on

from ...autopilot import (
    GRAVITY_MPS2,
    PERIOD_S,
    Bodies,
    level_quaternions,
    rotation_matrices,
    to_body,
)
from .protocol import WorkerError

if TYPE_CHECKING:
    from narcp_ros.core.state import Floats

ASSET = Path(__file__).with_name("quadrotor.urdf")
COLOURS = {"pursuer": (0.1, 0.3, 0.9), "target": (0.9, 0.1, 0.1)}
SPACING_M = 4.0  # bodies that all overlap would flood the collision search
FRAME_PERIODS = 4  # the viewer draws 25 frames in a simulated second
NO_GRAPHICS = -1


class IsaacWorld:
    """Row 2i of every array is the pursuer of environment i, and row 2i + 1 its target."""

    def __init__(self, gpu: bool, viewer: bool) -> None:
        settings = gymapi.SimParams()
        settings.dt = PERIOD_S
        settings.substeps = 1
        settings.up_axis = gymapi.UP_AXIS_Z
        settings.gravity = gymapi.Vec3(0.0, 0.0, -GRAVITY_MPS2)
        settings.physx.use_gpu = gpu
        settings.use_gpu_pipeline = False  # the autopilot and the client want tensors on the CPU
        try:
            self._gym = gymapi.acquire_gym()
        except RuntimeError as error:
            raise WorkerError(
                "Isaac Gym cannot load its plugins, which need NVIDIA's driver even on the CPU; "
                "install the driver and check `nvidia-smi`, or choose the simulator rotorpy."
            ) from error
        graphics = 0 if viewer else NO_GRAPHICS
        self._sim = self._gym.create_sim(0, graphics, gymapi.SIM_PHYSX, settings)
        if self._sim is None:
            raise WorkerError(
                "Isaac Gym could not create a simulation, most likely for want of a GPU; check "
                "`nvidia-smi` and CUDA_VISIBLE_DEVICES, or choose the simulator isaac:cpu."
            )
        self._wants_viewer = viewer
        self._viewer: Any = None
        self._periods = 0
        self._placed = False
        self._count = 0

    def _build(self, count: int) -> None:
        gym, sim = self._gym, self._sim
        if self._wants_viewer:  # something to judge the motion against
            ground = gymapi.PlaneParams()
            ground.normal = gymapi.Vec3(0.0, 0.0, 1.0)
            gym.add_ground(sim, ground)
        options = gymapi.AssetOptions()
        options.fix_base_link = False
        options.linear_damping = 0.0
        options.angular_damping = 0.0
        asset = gym.load_asset(sim, str(ASSET.parent), ASSET.name, options)
        if asset is None:
            raise WorkerError(f"Isaac Gym cannot load {ASSET}; install narcp_ros again.")
        # Environments have no extent and we space the actors, so their frames are the world's.
        per_row, origin = math.ceil(math.sqrt(count)), gymapi.Vec3(0.0, 0.0, 0.0)
        cells = np.arange(count).repeat(2)
        self._offsets = SPACING_M * np.column_stack([cells % per_row, cells // per_row, 0 * cells])
        for index in range(count):
            env = gym.create_env(sim, origin, origin, per_row)
            pose = gymapi.Transform()
            pose.p = gymapi.Vec3(*(self._offsets[2 * index] + (0, 0, 1)).tolist())
            for name, colour in COLOURS.items():
                # A group for each environment, and a shared filter bit: no two drones collide.
                actor = gym.create_actor(env, asset, pose, name, index, 1, 0)
                gym.set_rigid_body_color(env, actor, 0, gymapi.MESH_VISUAL, gymapi.Vec3(*colour))
        (body,) = gym.get_actor_rigid_body_properties(env, actor)
        self.mass_kg: float = body.mass
        self.inertia_kgm2 = (body.inertia.x.x, body.inertia.y.y, body.inertia.z.z)
        gym.prepare_sim(sim)
        if self._wants_viewer:
            self._viewer = gym.create_viewer(sim, gymapi.CameraProperties())
            if self._viewer is None:
                raise WorkerError("Isaac Gym cannot open its viewer; set DISPLAY, or drop :viewer.")
        # Isaac Gym keeps only the address of a tensor, so these must outlive the calls.
        self._roots = gymtorch.wrap_tensor(gym.acquire_actor_root_state_tensor(sim))
        self._actors = torch.arange(2 * count, dtype=torch.int32)
        self._forces = torch.zeros((2 * count, 3), dtype=torch.float32)
        self._torques = torch.zeros((2 * count, 3), dtype=torch.float32)
        self._count = count
        self._simulate()  # the first step and frame are slow, and this request has time for them

    def place(self, states: Floats) -> None:
        """Put the drones, level, at states of shape (2N, 8). The first call builds the scene."""
        if not self._count:
            self._build(len(states) // 2)
        roots = np.zeros((2 * self._count, 13))
        roots[:, 0:3] = states[:, 0:3] + self._offsets
        roots[:, 3:7] = level_quaternions(states[:, 6])
        roots[:, 7:10] = states[:, 3:6]
        roots[:, 12] = states[:, 7]
        self._roots.copy_(torch.from_numpy(roots))
        self._placed = True  # sent with the next push: a setter may be called only once a step

    def bodies(self) -> Bodies:
        roots = self._roots.numpy().astype(float)
        rotation = rotation_matrices(roots[:, 3:7])
        body_rates = to_body(rotation, roots[:, 10:13])  # Isaac Gym gives them in the world frame
        return Bodies(roots[:, 0:3] - self._offsets, roots[:, 7:10], rotation, body_rates)

    def push(self, forces_n: Floats, torques_nm: Floats) -> None:
        """Advance one period under forces and torques on the bodies, each of shape (2N, 3).

        They are in the world frame: just after `place`, Isaac Gym may still hold the old axes.
        """
        gym, unwrap = self._gym, gymtorch.unwrap_tensor
        if self._placed:
            gym.set_actor_root_state_tensor_indexed(
                self._sim, unwrap(self._roots), unwrap(self._actors), len(self._actors)
            )
            self._placed = False
        self._forces.copy_(torch.from_numpy(forces_n))
        self._torques.copy_(torch.from_numpy(torques_nm))
        gym.apply_rigid_body_force_tensors(
            self._sim, unwrap(self._forces), unwrap(self._torques), gymapi.ENV_SPACE
        )
        self._simulate()

    def _simulate(self) -> None:
        self._gym.simulate(self._sim)
        self._gym.fetch_results(self._sim, True)
        self._gym.refresh_actor_root_state_tensor(self._sim)
        if self._viewer is not None and self._periods % FRAME_PERIODS == 0:
            self._draw()
        self._periods += 1

    def _draw(self) -> None:
        """Follow the first pair. Closing the window leaves the flight running."""
        gym = self._gym
        if gym.query_viewer_has_closed(self._viewer):
            self._close_viewer()
            return
        x, y, z = self._roots[:2, 0:3].mean(dim=0).tolist()
        eye = gymapi.Vec3(x - 7.0, y - 7.0, z + 4.0)
        gym.viewer_camera_look_at(self._viewer, None, eye, gymapi.Vec3(x, y, z))
        gym.step_graphics(self._sim)
        gym.draw_viewer(self._viewer, self._sim, False)

    def _close_viewer(self) -> None:
        if self._viewer is not None:
            self._gym.destroy_viewer(self._viewer)
            self._viewer = None

    def close(self) -> None:
        self._close_viewer()
        self._gym.destroy_sim(self._sim)
