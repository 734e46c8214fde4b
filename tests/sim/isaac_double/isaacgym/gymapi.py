"""The gym object and its settings. Arguments are positional only, to assume no names."""

import copy
import ctypes
import enum
import os
import signal
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np

from . import physics

FAULT, _, FAULT_STEP = os.environ.get("ISAAC_DOUBLE_FAULT", "").partition(":")

SIM_PHYSX, SIM_FLEX = enum.Enum("SimType", "PHYSX FLEX")
UP_AXIS_Y, UP_AXIS_Z = enum.Enum("UpAxis", "Y Z")
ENV_SPACE, LOCAL_SPACE = enum.Enum("CoordinateSpace", "ENV LOCAL")
(MESH_VISUAL,) = enum.Enum("MeshType", "VISUAL")


def _need(condition, what):
    if not condition:
        raise RuntimeError(what)


class _Struct:
    """Takes only its known fields, each with the type of its default."""

    def __init__(self):
        fields = {name: v for name, v in vars(type(self)).items() if not name.startswith("_")}
        vars(self).update(copy.deepcopy(fields))

    def __setattr__(self, name, value):
        if type(value) is not type(getattr(self, name)):
            raise TypeError(f"{name} cannot be a {type(value).__name__}")
        vars(self)[name] = value


class Vec3(_Struct):
    def __init__(self, x=0.0, y=0.0, z=0.0, /):
        vars(self).update(x=float(x), y=float(y), z=float(z))


def _xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


class Transform(_Struct):
    p = Vec3()


class PhysXParams(_Struct):
    use_gpu = False


class SimParams(_Struct):
    dt = 1 / 60
    substeps = 2
    up_axis = UP_AXIS_Y
    gravity = Vec3(0, -9.8, 0)
    use_gpu_pipeline = False
    physx = PhysXParams()


class PlaneParams(_Struct):
    normal = Vec3(0, 1, 0)


class AssetOptions(_Struct):
    fix_base_link = False
    linear_damping = 0.0
    angular_damping = 0.5


class CameraProperties(_Struct):
    pass


class _Sim:
    """Its stage goes from building, through rounds of idle, running and fetched, to destroyed."""

    def __init__(self, params, graphics):
        self.params, self.graphics = copy.deepcopy(params), graphics
        self.stage, self.steps = "building", 0
        self.envs, self.actors = [], []
        self.placement = self.wrench = self.viewer = self.root_tensor = None

    def expect(self, call, *stages):
        _need(self.stage in stages, f"{call} was called while the simulation was {self.stage}")


class Gym:
    _created = False

    def create_sim(self, compute, graphics, engine, params, /):
        _need(not Gym._created, "a process can create only one simulation")
        _need(engine is SIM_PHYSX, "the tensor API needs PhysX")
        _need(type(compute) is type(graphics) is int, "devices are numbers")
        _need(params.up_axis is UP_AXIS_Z, "the double has z up")
        _need(not params.use_gpu_pipeline, "the double has CPU tensors only")
        Gym._created = True
        return None if FAULT == "no_gpu" and params.physx.use_gpu else _Sim(params, graphics)

    def add_ground(self, sim, plane, /):
        sim.expect("add_ground", "building")
        _need(_xyz(plane.normal).tolist() == [0, 0, 1], "the ground must face up")

    def load_asset(self, sim, root, file, options, /):
        sim.expect("load_asset", "building")
        _need(type(root) is type(file) is str, "paths are strings")
        _need(not options.fix_base_link, "the double has free bodies only")
        if not Path(root, file).is_file():
            return None
        (link,) = ElementTree.parse(Path(root, file)).findall("link")
        mass = float(link.find("inertial/mass").get("value"))
        inertia = [float(link.find("inertial/inertia").get(name)) for name in ("ixx", "iyy", "izz")]
        _need(0 < 2 * max(inertia) <= sum(inertia), "no real body has this inertia")
        return (mass, *inertia, options.linear_damping, options.angular_damping)

    def create_env(self, sim, lower, upper, per_row, /):
        sim.expect("create_env", "building")
        _need(type(per_row) is int and per_row > 0, "per_row is a positive int")
        _need(not (_xyz(lower).any() or _xyz(upper).any()), "the double has no env offsets")
        sim.envs.append(SimpleNamespace(sim=sim, assets=[]))
        return sim.envs[-1]

    def create_actor(self, env, asset, pose, name, group, mask, segment, /):
        env.sim.expect("create_actor", "building")
        _need(env is env.sim.envs[-1], "an env must be filled before the next is created")
        _need(type(name) is str and {type(group), type(mask), type(segment)} == {int}, "bad types")
        env.assets.append(asset)
        env.sim.actors.append([*_xyz(pose.p), 0, 0, 0, 1, *[0] * 6, *asset])
        return len(env.assets) - 1

    def set_rigid_body_color(self, env, actor, body, mesh, colour, /):
        _need(actor < len(env.assets) and body == 0, "no such body")
        _need(mesh is MESH_VISUAL and isinstance(colour, Vec3), "bad types")

    def get_actor_rigid_body_properties(self, env, actor, /):
        mass, xx, yy, zz, *_ = env.assets[actor]
        inertia = SimpleNamespace(x=Vec3(xx, 0, 0), y=Vec3(0, yy, 0), z=Vec3(0, 0, zz))
        return [SimpleNamespace(mass=mass, inertia=inertia)]

    def prepare_sim(self, sim, /):
        sim.expect("prepare_sim", "building")
        actors = np.array(sim.actors)
        sim.roots, sim.bodies, sim.stage = actors[:, :13].astype("f4"), actors[:, 13:], "idle"
        return True

    def acquire_actor_root_state_tensor(self, sim, /):
        import torch

        from . import gymtorch

        sim.expect("acquire_actor_root_state_tensor", "idle", "fetched")
        if sim.root_tensor is None:  # it holds nothing of use until it is refreshed
            sim.root_tensor = torch.full(sim.roots.shape, float("nan"), dtype=torch.float32)
        return gymtorch.Tensor(sim.root_tensor)

    def refresh_actor_root_state_tensor(self, sim, /):
        sim.expect("refresh_actor_root_state_tensor", "idle", "fetched")
        _need(sim.placement is None, "a refresh between a setter and simulate reads stale states")
        sim.root_tensor.numpy()[:] = sim.roots

    def set_actor_root_state_tensor_indexed(self, sim, roots, actors, count, /):
        sim.expect("set_actor_root_state_tensor_indexed", "idle", "fetched")
        _need(sim.placement is None, "a setter may be called only once a step")
        self._placement(sim, roots, actors, count)
        sim.placement = roots, actors, count  # read in simulate, so they must live until then
        return True

    def _placement(self, sim, roots, actors, count):
        rows = actors.read("int32", (count,))
        _need(((rows >= 0) & (rows < len(sim.roots))).all(), "no such actor")
        states = roots.read("float32", sim.roots.shape)[rows]
        _need(np.allclose((states[:, 3:7] ** 2).sum(axis=1), 1, atol=1e-4), "not unit quaternions")
        return rows, states

    def apply_rigid_body_force_tensors(self, sim, forces, torques, space, /):
        sim.expect("apply_rigid_body_force_tensors", "idle", "fetched")
        _need(sim.wrench is None, "forces may be applied only once a step")
        _need(space in (ENV_SPACE, LOCAL_SPACE), "no such space")
        shape = (len(sim.roots), 3)
        sim.wrench = forces.read("float32", shape), torques.read("float32", shape), space
        return True

    def simulate(self, sim, /):
        sim.expect("simulate", "idle", "fetched")
        if sim.placement:
            rows, states = self._placement(sim, *sim.placement)
            sim.roots[rows] = states
        roots = sim.roots.astype(float)
        *wrench, space = sim.wrench or (0 * roots[:, :3], 0 * roots[:, :3], ENV_SPACE)
        if space is LOCAL_SPACE:
            wrench = [physics.rotate(roots[:, 3:7], part) for part in wrench]
        h = sim.params.dt / sim.params.substeps
        for _ in range(sim.params.substeps):
            physics.advance(roots, *wrench, sim.bodies, _xyz(sim.params.gravity), h)
        sim.roots[:] = roots
        sim.placement = sim.wrench = None  # forces last one step
        sim.stage, sim.steps = "running", sim.steps + 1
        if str(sim.steps) == FAULT_STEP:
            _break(sim)

    def fetch_results(self, sim, wait, /):
        sim.expect("fetch_results", "running")
        _need(wait is True, "results are ready only after waiting")
        sim.stage = "fetched"

    def create_viewer(self, sim, camera, /):
        _need(sim.graphics >= 0, "a viewer needs a graphics device")
        _need(isinstance(camera, CameraProperties), "bad types")
        if FAULT != "no_display":
            sim.viewer = SimpleNamespace(sim=sim, frames=0, stepped=False)
        return sim.viewer

    def query_viewer_has_closed(self, viewer, /):
        _need(viewer.sim.viewer is viewer, "the viewer was destroyed")
        return FAULT == "close_window" and viewer.frames >= 3

    def viewer_camera_look_at(self, viewer, env, eye, centre, /):
        _need(env is None or env in viewer.sim.envs, "no such env")
        _need(np.linalg.norm(_xyz(eye) - _xyz(centre)) > 0, "the camera has no direction")

    def step_graphics(self, sim, /):
        sim.expect("step_graphics", "fetched")
        sim.viewer.stepped = True

    def draw_viewer(self, viewer, sim, collision_shapes, /):
        _need(viewer is sim.viewer and viewer.stepped, "step_graphics comes before draw_viewer")
        viewer.frames, viewer.stepped = viewer.frames + 1, False

    def destroy_viewer(self, viewer, /):
        print(f"viewer destroyed after {viewer.frames} frames")
        viewer.sim.viewer = None

    def destroy_sim(self, sim, /):
        _need(sim.viewer is None, "destroy the viewer first")
        print("simulation destroyed")
        sim.stage = "destroyed"


def _break(sim):
    print(f"fault: {FAULT}")
    if FAULT == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    elif FAULT == "hang":  # in native code that holds the interpreter's lock, as a driver might
        ctypes.PyDLL(None).sleep(600)
    elif FAULT == "nan":
        sim.roots[:] = np.nan


def acquire_gym():
    _need(FAULT != "no_driver", "cannot load the plugins")
    return Gym()
