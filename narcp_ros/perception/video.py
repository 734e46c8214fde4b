"""Reading a video or a folder of frames, and writing one."""

import io
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from narcp_ros.perception.boxes import Picture, Size, size_of
from narcp_ros.support.errors import NarcpError, first_line
from narcp_ros.support.files import atomic_path

FRAME_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
SIDES_PX = (32, 8192)
MAX_FRAMES = 108_000  # an hour at 30 a second
MAX_PICTURE_BYTES = 200_000_000
USUAL_FPS = 10.0
logger = logging.getLogger(__name__)


class Video:
    """Iterate over it once for its pictures, which all have one size."""

    def __init__(self, path: Path) -> None:
        self.path, self.fps = path, USUAL_FPS
        self._pictures: Iterator[tuple[str, Picture]]
        if path.is_dir():
            files = frame_files(path)
            self.count = len(files)
            self._pictures = ((str(file), _read_frame(file)) for file in files)
        elif path.is_file():
            self._pictures = self._decoded(self._opened())
        else:
            raise NarcpError(f"{path} is no file or folder; name a video, or a folder of frames.")
        if self.count > MAX_FRAMES:
            raise _too_long(path)

    def __iter__(self) -> Iterator[Picture]:
        first: Size | None = None
        for number, (name, picture) in enumerate(self._pictures):
            size = size_of(picture)
            if size != (first := first or size):
                raise NarcpError(
                    f"{name} is {size[0]} x {size[1]}, and the first frame {first[0]} x "
                    f"{first[1]}; give frames of one size."
                )
            if number == MAX_FRAMES:
                raise _too_long(self.path)
            yield picture
        if first is None:
            raise self._unreadable()

    def _opened(self) -> cv2.VideoCapture:
        _silence_codecs()
        with self.path.open("rb") as file:  # by its descriptor, so that no name reads as a pattern
            capture = cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise self._unreadable()
        width, height = (
            capture.get(p) for p in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        )
        check_size(str(self.path), (int(width), int(height)))
        fps, self.count = capture.get(cv2.CAP_PROP_FPS), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        self.fps = fps if 0.5 <= fps <= 500 else USUAL_FPS
        return capture

    def _decoded(self, capture: cv2.VideoCapture) -> Iterator[tuple[str, Picture]]:
        read = 0
        while (picture := capture.read()[1]) is not None:
            read += 1
            yield f"Frame {read} of {self.path}", np.asarray(picture, np.uint8)
        if 0 < read < 0.98 * self.count - 1:  # a container's count is only roughly right
            logger.warning("%s ends after %d of its %d frames.", self.path, read, self.count)

    def _unreadable(self) -> NarcpError:
        return NarcpError(
            f"{self.path} is no video that can be read; give a whole one, such as an MP4 with "
            "H.264, or a folder of frames."
        )


def _too_long(path: Path) -> NarcpError:
    return NarcpError(f"{path} has over {MAX_FRAMES:,} frames; cut it into parts.")


def _silence_codecs() -> None:
    """Each failure gets a line of our own."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def frame_files(folder: Path) -> list[Path]:
    """In name order, with 9 before 10."""

    def key(file: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", file.name.casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    files = [f for f in folder.iterdir() if f.suffix.lower() in FRAME_SUFFIXES and f.name[0] != "."]
    if not (files := sorted(filter(Path.is_file, files), key=key)):
        raise NarcpError(
            f"{folder} holds no frames; name the folder that has the JPEG or PNG files."
        )
    return files


def _read_frame(file: Path) -> Picture:
    if file.stat().st_size > MAX_PICTURE_BYTES:
        raise NarcpError(f"{file} is over 200 MB; give smaller frames.")
    return decoded(file.read_bytes(), str(file))


def decoded(data: bytes, name: str) -> Picture:
    """A picture from a file's bytes. Its size is checked before it is unpacked."""
    try:
        image = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM"))
        check_size(name, image.size)
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # 16 bits of grey
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return np.asarray(
            cv2.cvtColor(np.asarray(upright.convert("RGB")), cv2.COLOR_RGB2BGR), np.uint8
        )
    except NarcpError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "its format is unknown" if "identify" in str(error) else first_line(error)
        raise NarcpError(f"{name} is no whole picture ({cause}); give a JPEG or a PNG.") from None


def check_size(name: str, size: Size) -> None:
    if not SIDES_PX[0] <= min(size) <= max(size) <= SIDES_PX[1]:
        raise NarcpError(
            f"{name} is {size[0]} x {size[1]}; scale it to between {SIDES_PX[0]} and "
            f"{SIDES_PX[1]} pixels a side."
        )


def check_unwritten(path: Path) -> None:
    if path.suffix.lower() not in CODECS:
        raise NarcpError(f"Cannot write a video as {path}; end its name in .mp4 or .avi.")
    if os.path.lexists(path):
        raise NarcpError(f"{path} already exists; choose another --out.")


@contextmanager
def video_writer(path: Path, size: Size, fps: float) -> Iterator[Callable[[Picture], object]]:
    """Yields what takes each picture. The file appears once it is whole."""
    _silence_codecs()
    with atomic_path(path) as draft:
        draft.touch()
        code = cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
        writer = cv2.VideoWriter(str(draft.absolute()), cv2.CAP_FFMPEG, code, round(fps, 2), size)
        if not writer.isOpened():
            raise NarcpError(f"Cannot write a video as {path}; try a name that ends in .avi.")
        try:
            yield writer.write
        finally:
            writer.release()
