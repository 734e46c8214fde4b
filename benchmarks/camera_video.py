"""Follow a labelled video from its first box, and count the frames that overlap the truth by half.

python benchmarks/camera_video.py FRAMES TRUTH [--skip N] [--tracker ours|filter|csrt|bytetrack]

TRUTH has a line `x,y,w,h` for each frame, as UAV123 and OTB give it. `filter` is ours without
its detector. `bytetrack` runs the same detector on whole frames, and needs supervision.
"""

import argparse
import itertools
import json
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from narcp_ros.perception.boxes import Box, size_of
from narcp_ros.perception.detection import look_at
from narcp_ros.perception.detr import load_detector
from narcp_ros.perception.following import Follower
from narcp_ros.perception.looks import sweep
from narcp_ros.perception.video import Video


def ours(first, box, fps, detector=None):
    looker = partial(look_at, detector=detector or load_detector())
    return Follower(first, box, looker, 1 / fps).follow


def csrt(first, box, _fps):
    tracker = cv2.TrackerCSRT.create()
    tracker.init(first, [round(n) for n in (*box.edges[:2], *box[2:])])

    def follow(picture):
        found, corner_box = tracker.update(picture)
        return Box.from_corner(*corner_box) if found else None

    return follow


def bytetrack(first, box, fps):
    """Follows the first track that starts on the first box."""
    import supervision

    tracker, detector = supervision.ByteTrack(frame_rate=fps), load_detector()
    whole, chosen = sweep(size_of(first))[0], []

    def follow(picture):
        found = look_at(picture, whole, detector)
        edges = np.reshape([each.box.edges for each in found], (-1, 4))
        scores = np.array([each.score for each in found])
        tracks = tracker.update_with_detections(supervision.Detections(edges, confidence=scores))
        boxes = {
            number: Box.from_corner(left, top, right - left, bottom - top)
            for number, (left, top, right, bottom) in zip(
                tracks.tracker_id, tracks.xyxy, strict=True
            )
        }
        chosen.extend(number for number, each in boxes.items() if each.overlap(box) > 0.3)
        return boxes.get(chosen[0]) if chosen else None

    follow(first)
    return follow


TRACKERS = {
    "ours": ours,
    "filter": partial(ours, detector=lambda _: []),
    "csrt": csrt,
    "bytetrack": bytetrack,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--skip", type=int, default=0, help="frames before the truth's first")
    parser.add_argument("--tracker", choices=TRACKERS, default="ours")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    truth = [Box.from_corner(*row) for row in np.loadtxt(args.truth, delimiter=",").tolist()]
    video = Video(args.frames)
    pictures = itertools.islice(video, args.skip, args.skip + len(truth))
    follow = TRACKERS[args.tracker](next(pictures), truth[0], video.fps)
    started_s = time.process_time()
    boxes = [truth[0], *map(follow, pictures)]
    overlaps = np.array([b.overlap(t) if b else np.nan for b, t in zip(boxes, truth, strict=True)])
    result = {
        "overlap_by_half": np.mean(overlaps >= 0.5),
        "lost": np.mean(np.isnan(overlaps)),
        "on_something_else": np.mean(overlaps == 0),
        "cpu_ms_a_frame": 1e3 * (time.process_time() - started_s) / len(boxes),
    }
    print(json.dumps({name: round(float(value), 3) for name, value in result.items()}))


if __name__ == "__main__":
    main()
