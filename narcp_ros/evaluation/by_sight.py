"""Flying a scene by its camera, without ROS."""

from narcp_ros.control.loop import ControlLoop
from narcp_ros.core.rotation import composed, from_euler
from narcp_ros.core.scene import ONLY_TARGET, Scene
from narcp_ros.core.sight import Sightings
from narcp_ros.estimation.sightings import SeenTargets
from narcp_ros.perception.background import Found
from narcp_ros.perception.detection import CLOSE_SIZE, Detector, look_at
from narcp_ros.perception.eye import Eye
from narcp_ros.perception.lens import CameraShot, Lens, Viewpoint
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.sim.rendering.renderer import Renderer
from narcp_ros.sim.scenery.camera import ColourCamera
from narcp_ros.sim.scenery.rig import Tilt
from narcp_ros.tasks.flight.world import World

CLOSE_LOOK_S = 0.11  # on one core; a larger look takes longer by its pixels


class Sighted:
    """The `sense` of a `SceneFlight` in which no target reports. The detector answers late."""

    def __init__(self, plan: ScenePlan, loop: ControlLoop, detector: Detector) -> None:
        self._camera = camera = plan.camera or ColourCamera()
        self._renderer = Renderer(camera, plan.landscape, plan.targets)
        self._lens, self._tilt = Lens(camera.size, camera.matrix), Tilt()
        self._loop, self._detector, self._seen = loop, detector, SeenTargets()
        self._answer: tuple[float, Found] | None = None  # and when it is ready
        self.eye = Eye()
        self.shot: CameraShot | None = None

    def __call__(self, world: World) -> Scene:
        own, now_s, eye = world.own.one(), world.time_s, self.eye
        attitude = self._tilt.update(now_s, world.own.velocity[0], own.yaw)
        there = {name: states.one() for name, states in world.present().items()}
        picture = self._renderer.picture(own.position, attitude, there)
        looking = composed(attitude, from_euler(0.0, self._camera.pitch_rad, 0.0))
        viewpoint = Viewpoint.of(self._lens, own.position, looking)
        self.shot = shot = CameraShot(now_s, viewpoint, picture)
        in_use = self._loop.progress.target
        eye.follow(in_use or "")
        if self._answer and self._answer[0] <= now_s:
            eye.take(*self._answer[1])
            self._answer = None
        eye.see(shot)
        if not self._answer:
            look = eye.next_look(shot)
            takes_s = CLOSE_LOOK_S * look.size[0] * look.size[1] / (CLOSE_SIZE[0] * CLOSE_SIZE[1])
            self._answer = (
                now_s + takes_s,
                (shot, look_at(picture, look, self._detector), look.window),
            )
        view = self._lens.view(self._camera.pitch_rad)
        self._seen.feed(Sightings(now_s, "map", eye.sightings(), view), now_s)
        return self._seen.onto(Scene.of(own, {ONLY_TARGET: None}, now_s), in_use)

    def close(self) -> None:
        self._renderer.close()
