"""Pictures, calibrations and detections from ROS's messages. Nothing here imports ROS."""

from typing import Any

import cv2
import numpy as np

from narcp_ros.perception.boxes import Box, Picture
from narcp_ros.perception.detection import Detection, tidied
from narcp_ros.perception.lens import Lens
from narcp_ros.perception.video import check_size, decoded
from narcp_ros.support.errors import NarcpError

ENCODINGS = {  # the bytes of a pixel, and how it becomes blue, green and red
    "bgr8": (3, None),
    "8uc3": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "mono8": (1, cv2.COLOR_GRAY2BGR),
    "yuv422": (2, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2BGR),
}
# Numbers are those of COCO's 80 classes, as YOLO and most others count them.
LABELS = {"0": "person", "1": "bicycle", "2": "car", "3": "motorcycle", "5": "bus", "7": "truck"}
LABELS |= {"pedestrian": "person", "people": "person", "human": "person", "van": "truck"}
LABELS |= {"motorbike": "motorcycle", "bike": "bicycle", "vehicle": "car"}
MAX_BOXES = 1000


def picture_in(message: Any) -> Picture:
    """Of an Image or a CompressedImage."""
    if not hasattr(message, "encoding"):
        return decoded(bytes(message.data), "Its message")
    rows, columns, data = message.height, message.width, memoryview(message.data)
    if (encoding := message.encoding.lower()) not in ENCODINGS:
        raise NarcpError(f"The picture is {message.encoding!r:.40}; publish bgr8 or rgb8.")
    check_size("The picture", (columns, rows))
    depth, conversion = ENCODINGS[encoding]
    if (
        columns * depth > message.step
        or rows * message.step != data.nbytes
        or columns * depth % 4 == 2 == depth
    ):
        raise NarcpError(
            f"The picture's {data.nbytes:,} bytes do not make {rows:,} rows of {columns:,} pixels; "
            "check its driver."
        )
    pixels = np.ndarray((rows, columns, depth), np.uint8, data, 0, (message.step, depth, 1))
    pixels = np.ascontiguousarray(pixels)
    return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)


def lens_in(info: Any) -> Lens:
    """Of a CameraInfo, for pictures that are cut and binned as it says."""
    roi, bins = info.roi, np.maximum([info.binning_x, info.binning_y], 1)
    matrix = np.array(info.k, float).reshape(3, 3)
    matrix[:2, 2] -= roi.x_offset, roi.y_offset
    matrix[:2] /= bins[:, None]
    width, height = (
        np.array([roi.width or info.width, roi.height or info.height]) // bins
    ).tolist()
    return Lens((width, height), matrix.ravel().tolist(), list(info.d), info.distortion_model)


def detections_in(message: Any, whole: Box) -> list[Detection]:
    """Of a vision_msgs/Detection2DArray. A box with no hypothesis is passed over."""
    found = []
    for each in message.detections[:MAX_BOXES]:
        if best := max((r.hypothesis for r in each.results), key=lambda h: h.score, default=None):
            label, centre = best.class_id.strip().lower(), each.bbox.center.position
            box = Box(centre.x, centre.y, each.bbox.size_x, each.bbox.size_y)
            found.append(Detection(box, LABELS.get(label, label), best.score))
    return tidied(found, whole)
