"""Follow one thing through your own video, with the drone's detector."""

import argparse
import math
import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from narcp_ros.core.sight import is_seen_name
from narcp_ros.support.console import add_json_argument, emit, positive_number
from narcp_ros.support.errors import NarcpError, require

SMALLEST_BOX_PX = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a video, or a folder of frames in name order")
    # Before Python 3.14, a box that begins left of the picture would be taken for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--box", type=_box, metavar="X,Y,W,H", help="in the first frame: left, top, width, height"
    )
    what.add_argument("--find", metavar="WORDS", help='such as "the person in the red shirt"')
    parser.add_argument("--out", type=Path, help="write an annotated video here: .mp4 or .avi")
    parser.add_argument(
        "--fps", type=positive_number, help="frames a second (default: the video's, or else 10)"
    )
    parser.add_argument("--detector", help="a DETR's folder, or your own function as module:name")
    add_json_argument(parser)


def _box(text: str) -> list[float]:
    try:
        numbers = [float(part) for part in re.split(r"[,;\s]+", text.strip("[]() \t\r\n"))]
    except ValueError:
        numbers = []
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)) or min(numbers[2:]) <= 0:
        raise argparse.ArgumentTypeError(
            f"needs left, top, width and height in pixels, as 490,235,34,85, not {text!r:.60}"
        )
    return numbers


def run(args: argparse.Namespace) -> None:
    require("cv2", "camera")
    from rich.console import Console
    from rich.progress import track

    from narcp_ros.orders.description import Description, with_colours
    from narcp_ros.perception.boxes import Box, size_of
    from narcp_ros.perception.detection import look_at
    from narcp_ros.perception.detr import load_detector
    from narcp_ros.perception.drawing import annotated
    from narcp_ros.perception.eye import BLANK
    from narcp_ros.perception.finding import find
    from narcp_ros.perception.following import Follower
    from narcp_ros.perception.video import Video, check_unwritten, video_writer

    if args.out:
        check_unwritten(args.out)
    wanted = None if args.box else args.find.strip().casefold()
    description = wanted if wanted is None or is_seen_name(wanted) else Description.read(wanted)
    video = Video(args.path)
    if not 0.5 <= (fps := args.fps or video.fps) <= 500:
        raise NarcpError(f"--fps is {fps:g}; give from 0.5 to 500 frames a second.")
    pictures = iter(video)
    width, height = size = size_of(first := next(pictures))
    if first.max() - first.min() < BLANK:
        raise NarcpError(f"The first frame of {args.path} is blank; begin where the thing shows.")
    box = Box.from_corner(*args.box or (0, 0, *size)).within(Box.whole(size))
    if not min(box.width, box.height) >= SMALLEST_BOX_PX:
        raise NarcpError(
            f"Under {SMALLEST_BOX_PX} pixels of the box are in the first frame, which is {width} x "
            f"{height}; give its left, top, width and height in pixels."
        )
    detector, chosen = load_detector(args.detector, threads=2), ""
    if description:
        box, found = find(first, description, partial(look_at, detector=detector))
        chosen = with_colours(found.attributes["kind"], found.attributes)

    follower, console = Follower(first, box, detector, 1 / fps), Console(stderr=True)
    others, target = follower.others.things, follower.target
    boxes: list[Box | None] = [box]
    with ExitStack() as stack:
        write = args.out and stack.enter_context(video_writer(args.out, size, fps))
        if write:
            write(annotated(first, [target], target))
        quiet = not console.is_terminal
        for picture in track(
            pictures, "Following", video.count - 1, console=console, disable=quiet
        ):
            boxes.append(follower.follow(picture))
            if write:
                write(annotated(picture, [*others, target], target))

    corners = [each and [round(n, 1) for n in (*each.edges[:2], *each[2:])] for each in boxes]
    lost = boxes.count(None)
    result = {"boxes": corners, "lost": lost, "size": size, "fps": fps, "found": chosen or None}
    frames = f"{len(boxes)} frames" if len(boxes) > 1 else "its one frame"
    text = f"Followed the {chosen or 'box'} through {frames}; it was lost in {lost}."
    text += f" Wrote {args.out}." if args.out else " To watch that, add --out FILE.mp4."
    emit(args, result | {"video": args.out and str(args.out)}, text)
