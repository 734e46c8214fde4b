"""What a simulated drone's camera sees. MuJoCo only draws: the flight is our simulator's."""

import math
import os
from collections.abc import Mapping
from ctypes.util import find_library
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.rotation import Quaternion, composed, from_euler, from_yaw
from narcp_ros.core.state import State, Vector
from narcp_ros.sim.rendering.figures import LIMBS, Figure, geom, numbers
from narcp_ros.sim.scenery.bodies import SIZES_M
from narcp_ros.sim.scenery.camera import ColourCamera
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.terrain import LEVEL
from narcp_ros.support.errors import NarcpError, first_line, require
from narcp_ros.tasks.flight.targets import Target

HALF_WORLD_M, GROUND_POINTS = 150.0, 101
STRIDE_M, SWING_RAD = 1.4, 0.42
LEAVES, BARK = (0.16, 0.33, 0.13), (0.33, 0.25, 0.17)
WALLS = ((0.72, 0.66, 0.58), (0.6, 0.58, 0.56), (0.66, 0.56, 0.48))
MUJOCO_CAMERA: Quaternion = (0.5, -0.5, -0.5, 0.5)  # which looks along its -z, with y up
EGL_FIX = "run `sudo apt install libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0`"


def load_mujoco() -> ModuleType:
    """It draws with no display, through EGL, unless $MUJOCO_GL says otherwise."""
    if os.environ.setdefault("MUJOCO_GL", "egl") == "egl" and not find_library("EGL"):
        raise NarcpError(f"MuJoCo needs the system's library libEGL to draw; {EGL_FIX}.")
    try:
        return require("mujoco", "mujoco")
    except (AttributeError, RuntimeError) as error:  # PyOpenGL's, for a library that is missing
        raise _cannot_draw(error) from None


def _cannot_draw(error: Exception) -> NarcpError:
    return NarcpError(f"MuJoCo cannot draw ({first_line(error)}); {EGL_FIX}.")


class Renderer:
    """Make it, use it and close it in one thread."""

    def __init__(
        self, camera: ColourCamera, landscape: Landscape, targets: Mapping[str, Target]
    ) -> None:
        self._mujoco = mujoco = load_mujoco()
        self._camera, self._terrain, self._targets = camera, landscape.terrain, targets
        figures = [Figure(name, target.attributes) for name, target in targets.items()]
        self._walkers = [name for name, f in zip(targets, figures, strict=True) if f.walks]
        self._model = mujoco.MjModel.from_xml_string(_model(camera, landscape, figures))
        self._model.tex_data[-3 * 256**2 :] = _ground_texture().ravel()
        self._data = mujoco.MjData(self._model)
        self._walked_m = dict.fromkeys(targets, 0.0)
        self._last: dict[str, State] = {}
        try:
            self._renderer = mujoco.Renderer(self._model, *camera.size[::-1])
        except Exception as error:  # each backend fails in its own ways
            raise _cannot_draw(error) from None

    def picture(
        self, position: Vector, attitude: Quaternion, states: Mapping[str, State]
    ) -> NDArray[np.uint8]:
        """From the drone's pose, of the targets that are there. In blue, green and red."""
        looking = composed(attitude, from_euler(0.0, self._camera.pitch_rad, 0.0))
        self._place(0, position, composed(looking, MUJOCO_CAMERA))
        for index, name in enumerate(self._targets, 1):
            if state := states.get(name):
                self._walked_m[name] += math.dist(
                    self._last.get(name, state).position, state.position
                )
                self._last[name] = state
                self._place(index, self._foot(name, state), from_yaw(state.yaw))
            else:
                self._place(index, (0.0, 0.0, -1e4), from_yaw(0.0))
        for index, name in enumerate(self._walkers):
            pace = min(math.hypot(*states[name].velocity), 1.0) if name in states else 0.0
            swing = SWING_RAD * pace * math.sin(math.tau * self._walked_m[name] / STRIDE_M)
            self._data.qpos[len(LIMBS) * index :][: len(LIMBS)] = swing, -swing, swing, -swing
        self._mujoco.mj_kinematics(self._model, self._data)
        self._mujoco.mj_camlight(self._model, self._data)
        self._renderer.update_scene(self._data, "drone")
        return np.ascontiguousarray(self._renderer.render()[..., ::-1])

    def close(self) -> None:
        self._renderer.close()

    def _foot(self, name: str, state: State) -> Vector:
        """As for the range sensors: on the ground, if its position is then still inside it."""
        x, y, z = state.position
        if not (size_m := SIZES_M.get(self._targets[name].attributes.get("kind", ""))):
            return x, y, z
        ground_z = self._terrain.height_m(x, y) if self._terrain else -math.inf
        return x, y, float(np.clip(ground_z, z - size_m[2], z))

    def _place(self, index: int, position: Vector, attitude: Quaternion) -> None:
        self._data.mocap_pos[index] = position
        self._data.mocap_quat[index] = attitude[3], *attitude[:3]


def _model(camera: ColourCamera, landscape: Landscape, figures: list[Figure]) -> str:
    """Edges are smoothed, or the detector takes a figure in red for a fire hydrant."""
    width, height = camera.size
    down_deg = math.degrees(2 * math.atan(math.tan(camera.across_rad / 2) * height / width))
    field, ground = _ground(landscape)
    solids = [geom("sphere", LEAVES, pos=row[:3], size=row[3:]) for row in landscape.spheres]
    solids += [geom("cylinder", BARK, pos=row[:3], size=row[3:]) for row in landscape.cylinders]
    solids += [
        geom("box", WALLS[index % len(WALLS)], pos=row[:3], size=row[3:6], euler=(0, 0, row[6]))
        for index, row in enumerate(landscape.boxes)
    ]
    bodies = "".join(f'<body mocap="true">{figure.body}</body>' for figure in figures)
    return f"""<mujoco>
<compiler angle="radian"/><statistic extent="10"/>
<default><geom contype="0" conaffinity="0"/></default>
<visual>
  <global offwidth="{width}" offheight="{height}"/><map znear="0.02" zfar="40"/>
  <quality offsamples="4" numslices="10" numstacks="4" numquads="1"/>
  <headlight ambient="0.62 0.62 0.62" diffuse="0.2 0.2 0.2" specular="0 0 0"/>
</visual>
<asset>
  <texture type="skybox" builtin="gradient" rgb1="0.4 0.6 0.9" rgb2="0.9 0.93 0.96"
    width="32" height="192"/>
  <texture name="ground" type="2d" builtin="flat" width="256" height="256"/>
  <material name="ground" texture="ground" texrepeat="15 15" specular="0"/>
  {field}{"".join(figure.meshes for figure in figures)}
</asset>
<worldbody>
  <light directional="true" dir="0.4 0.3 -1" diffuse="0.4 0.4 0.38"
    specular="0.1 0.1 0.1" castshadow="false"/>
  {ground}{"".join(solids)}
  <body mocap="true"><camera name="drone" fovy="{down_deg}"/></body>{bodies}
</worldbody>
</mujoco>"""


def _ground(landscape: Landscape) -> tuple[str, str]:
    """Its asset and its geom."""
    if landscape.terrain in (None, LEVEL):
        # The third number is a tile's side. Small tiles would take most of a picture's time.
        size = numbers([2 * HALF_WORLD_M, 2 * HALF_WORLD_M, HALF_WORLD_M])
        plane = f'<geom type="plane" size="{size}" material="ground"/>'
        return "", plane if landscape.terrain else ""
    assert landscape.terrain
    steps = np.linspace(-HALF_WORLD_M, HALF_WORLD_M, GROUND_POINTS)
    z = landscape.terrain.height_m(*np.meshgrid(steps, steps[::-1]))
    size = numbers([HALF_WORLD_M, HALF_WORLD_M, np.ptp(z) + 1e-3, 1])
    rows = f'nrow="{GROUND_POINTS}" ncol="{GROUND_POINTS}" elevation="{numbers(z.flat)}"'
    field = f'<hfield name="ground" size="{size}" {rows}/>'
    return field, f'<geom type="hfield" hfield="ground" pos="0 0 {z.min()}" material="ground"/>'


def _ground_texture() -> NDArray[np.uint8]:
    """Dry grass, from noise that is stronger the coarser it is. It tiles."""
    waves = np.hypot(*np.meshgrid(np.fft.rfftfreq(256), np.fft.fftfreq(256))) + 0.02
    noise = np.fft.irfft2(np.fft.rfft2(np.random.default_rng(0).normal(size=(256, 256))) / waves)
    shade = noise[..., None] / noise.std() * (13, 10, 9)
    return np.asarray(np.clip(shade + np.array([138, 142, 112]), 0, 255), np.uint8)
