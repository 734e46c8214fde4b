"""Publishes a simulated drone's colour camera. A thread of its own draws the pictures."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image as PillowImage
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from narcp_ros.bridges.ros_messages import generated_messages, stamp_at
from narcp_ros.core.rotation import Quaternion
from narcp_ros.core.state import State
from narcp_ros.nodes import qos
from narcp_ros.nodes.camera_messages import TRACKS_TOPIC, image_message
from narcp_ros.nodes.control.inputs import PolledInputs
from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.scenes.plan import ScenePlan
from narcp_ros.sim.rendering.renderer import Renderer
from narcp_ros.sim.scenery.camera import ColourCamera
from narcp_ros.tasks.flight.world import World

# The camera's node has looked round by so many sound reports. An empty one counts for a fifth, so
# that a slow detector is waited for, and a scene with nobody in view still starts.
FIRST_LOOK_REPORTS = 15


class CameraPublisher:
    """Args:
    pictures: A folder for the annotated pictures, each named by the flight's time in tenths.
    """

    def __init__(
        self, node: NarcpNode, inputs: PolledInputs, plan: ScenePlan, pictures: Path | None
    ) -> None:
        self._camera = camera = plan.camera or ColourCamera()
        self._thread = ThreadPoolExecutor(1, "renderer")
        self._renderer = self._thread.submit(
            Renderer, camera, plan.landscape, plan.targets
        ).result()
        self._drawing: Future[None] | None = None
        self._due_s, self._flown_s, self._reports = -math.inf, 0.0, 0.0
        self._images = node.create_publisher(Image, "camera/image", 1)
        self._infos = node.create_publisher(CameraInfo, "camera/camera_info", qos.SENSOR)
        if messages := generated_messages():
            inputs.add(messages.SeenTracks, TRACKS_TOPIC, qos.NEWEST, self._on_tracks)
        if pictures:
            pictures.mkdir(parents=True, exist_ok=True)
            node.create_subscription(Image, "camera/annotated", partial(self._keep, pictures), 1)

    @property
    def is_watched(self) -> bool:
        return self._reports >= FIRST_LOOK_REPORTS

    def publish_due(self, world: World, attitude: Quaternion, stamp_s: float) -> None:
        self._flown_s = world.time_s
        if stamp_s < self._due_s - 0.002 or (self._drawing and not self._drawing.done()):
            return
        if self._drawing:
            self._drawing.result()  # which raises what it raised
        period_s = 1 / self._camera.rate_hz
        self._due_s = max(self._due_s + period_s, stamp_s + period_s / 2)
        there = {name: states.one() for name, states in world.present().items()}
        self._drawing = self._thread.submit(self._draw, world.own.one(), attitude, there, stamp_s)

    def close(self) -> None:
        self._thread.submit(self._renderer.close)
        self._thread.shutdown()

    def _draw(
        self, own: State, attitude: Quaternion, there: dict[str, State], stamp_s: float
    ) -> None:
        header, (width, height) = Header(stamp=stamp_at(stamp_s)), self._camera.size
        info = CameraInfo(header=header, width=width, height=height, k=self._camera.matrix)
        self._infos.publish(info)
        self._images.publish(
            image_message(header, self._renderer.picture(own.position, attitude, there))
        )

    def _on_tracks(self, message: Any, _arrival_s: float) -> None:
        self._reports += 0.0 if message.fault else 1.0 if message.tracks else 0.2

    def _keep(self, folder: Path, message: Image) -> None:
        size = message.width, message.height
        picture = PillowImage.frombuffer("RGB", size, bytes(message.data), "raw", "BGR", 0, 1)
        picture.save(folder / f"{round(10 * self._flown_s):05}.jpg", quality=90)
