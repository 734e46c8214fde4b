"""Checks the double itself, under its interpreter. The argument is the asset's folder."""

import sys
from functools import partial
from unittest import TestCase

# isort: off
from isaacgym import gymapi, gymtorch
import numpy as np
import torch
# isort: on

refused = partial(TestCase().assertRaisesRegex, Exception)
unwrap = gymtorch.unwrap_tensor

gym, params = gymapi.acquire_gym(), gymapi.SimParams()
params.dt, params.substeps, params.up_axis = 0.1, 1, gymapi.UP_AXIS_Z
params.gravity = gymapi.Vec3(0, 0, -10)
refused("sub_steps", setattr, params, "sub_steps", 1)
refused("cannot be a float", setattr, params, "substeps", 1.0)
sim = gym.create_sim(0, -1, gymapi.SIM_PHYSX, params)
refused("only one", gym.create_sim, 0, -1, gymapi.SIM_PHYSX, params)
options = gymapi.AssetOptions()
options.angular_damping = 0.0
asset = gym.load_asset(sim, sys.argv[1], "quadrotor.urdf", options)
env = gym.create_env(sim, gymapi.Vec3(), gymapi.Vec3(), 1)
gym.create_actor(env, asset, gymapi.Transform(), "drone", 0, 0, 0)
refused("building", gym.simulate, sim)
refused("building", gym.acquire_actor_root_state_tensor, sim)
gym.prepare_sim(sim)
refused("idle", gym.create_actor, env, asset, gymapi.Transform(), "late", 0, 0, 0)

roots = gymtorch.wrap_tensor(gym.acquire_actor_root_state_tensor(sim))
gym.refresh_actor_root_state_tensor(sim)
roots[0, 3:7] = torch.tensor([0, 0, 0.5**0.5, 0.5**0.5])  # nose along +y
place = partial(gym.set_actor_root_state_tensor_indexed, sim, unwrap(roots))
actors, wide_actors = torch.zeros(1, dtype=torch.int32), torch.zeros(1, dtype=torch.int64)
refused("expected int32", place, unwrap(wide_actors), 1)
refused("freed", place, unwrap(actors.clone()), 1)
place(unwrap(actors), 1)
refused("once a step", place, unwrap(actors), 1)
refused("stale", gym.refresh_actor_root_state_tensor, sim)

force, torque = torch.tensor([[2.0, 0, 0]]), torch.tensor([[0.008, 0, 0]])
push = partial(gym.apply_rigid_body_force_tensors, sim)
for wrong, why in ((force.double(), "expected float32"), (torch.zeros(2, 3), "expected shape")):
    refused(why, push, unwrap(wrong), unwrap(torque), gymapi.LOCAL_SPACE)
refused("contiguous", unwrap, torch.zeros(3, 2).T)
push(unwrap(force), unwrap(torque), gymapi.LOCAL_SPACE)
for _ in range(2):
    gym.simulate(sim)
    refused("running", gym.refresh_actor_root_state_tensor, sim)
    gym.fetch_results(sim, True)
gym.refresh_actor_root_state_tensor(sim)

# On 1 kg, 2 N along the nose for the first 0.1 s gives 0.2 m/s along +y, while it falls for 0.2 s.
# The roll torque equals the inertia, so it gives 0.1 rad/s about the nose: the world's +y.
np.testing.assert_allclose(roots[0, :3], (0, 0.04, -0.3), atol=1e-6)
np.testing.assert_allclose(roots[0, 7:], (0, 0.2, -2, 0, 0.1, 0), atol=1e-6)
print("strict")
