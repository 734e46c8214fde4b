"""The detector in a thread of its own, so that no picture waits for it."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from narcp_ros.perception.boxes import Box
from narcp_ros.perception.detection import Detection, Detector, Look, look_at
from narcp_ros.perception.lens import CameraShot

NICENESS = 10  # the control loop comes first

Found = tuple[CameraShot, list[Detection], Box]  # and the window


class BackgroundDetector:
    """It loads at `start`, so that a node whose user brings detections fetches no model."""

    def __init__(self, load: Callable[[], Detector]) -> None:
        self._load, self._pool = load, ThreadPoolExecutor(1, "detector", _give_way)
        self._loading: Future[Detector] | None = None
        self._looking: Future[Found] | None = None

    def start(self) -> bool:
        """Whether it has loaded. Raises what loading raised."""
        self._loading = self._loading or self._pool.submit(self._load)
        return self._loading.done() and self._loading.result() is not None

    @property
    def is_idle(self) -> bool:
        return self._looking is None

    def ask(self, shot: CameraShot, look: Look) -> None:
        assert self._loading and shot.picture is not None
        picture, detector = shot.picture, self._loading.result()
        self._looking = self._pool.submit(
            lambda: (shot, look_at(picture, look, detector), look.window)
        )

    def answer(self) -> Found | None:
        """Raises what the detector raised."""
        if not (self._looking and self._looking.done()):
            return None
        looking, self._looking = self._looking, None
        return looking.result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def _give_way() -> None:
    thread = threading.get_native_id()
    os.setpriority(os.PRIO_PROCESS, thread, max(os.getpriority(os.PRIO_PROCESS, thread), NICENESS))
