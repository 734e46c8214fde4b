"""Follow a labelled video from its first box, and count the frames that overlap the truth by half.

python benchmarks/camera_video.py FRAMES TRUTH [--skip N] [--tracker ours|grip|csrt|bytetrack]

TRUTH has a line `x,y,w,h` for each frame, as UAV123 and OTB give it; frames with NaN are not
counted. `ours` is the command `narcp track`, and `grip` is that without its detector. `bytetrack`
is that of Roboflow's `trackers`, with our detector on whole frames. That package brings its own
OpenCV, so install it apart: `pip install --target DIR trackers`, with DIR last on the path.
"""

import argparse
import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from narcp_ros.perception.boxes import Box, size_of
from narcp_ros.perception.detection import Look, look_at
from narcp_ros.perception.detr import load_detector
from narcp_ros.perception.following import Follower
from narcp_ros.perception.video import Video, frame_files

WHOLE_PIXELS = 800 * 448


def ours(folder, box):
    corner = ",".join(str(number) for number in (*box.edges[:2], *box[2:]))
    answer = subprocess.check_output(["narcp", "track", folder, f"--box={corner}", "--json"])
    return [each and Box.from_corner(*each) for each in json.loads(answer)["boxes"]]


def frame_by_frame(start, folder, box):
    pictures = iter(video := Video(folder))
    return [box, *map(start(next(pictures), box, video.fps), pictures)]


def grip(first, box, fps):
    return Follower(first, box, lambda _: [], 1 / fps).follow


def csrt(first, box, _fps):
    tracker = cv2.TrackerCSRT.create()
    tracker.init(first, [round(n) for n in (*box.edges[:2], *box[2:])])

    def follow(picture):
        found, corner_box = tracker.update(picture)
        return Box.from_corner(*corner_box) if found else None

    return follow


def bytetrack(folder, box, truth, every):
    """It takes no first box, so it is given the first of its tracks that meets the truth.

    Between the frames that the detector sees, the box is interpolated.
    """
    import supervision
    import trackers

    video, detector = Video(folder), load_detector()
    tracker, chosen = trackers.ByteTrackTracker(frame_rate=video.fps / every), None
    boxes = [box, *[None] * (len(truth) - 1)]
    for index, picture in enumerate(video):
        if index % every:
            continue
        found = look_at(picture, Look.of(Box.whole(size_of(picture)), WHOLE_PIXELS), detector)
        edges = np.reshape([each.box.edges for each in found], (-1, 4))
        scores = np.array([each.score for each in found])
        tracks = tracker.update(supervision.Detections(edges, confidence=scores))
        for number, (left, top, right, bottom) in zip(tracks.tracker_id, tracks.xyxy, strict=True):
            its = Box.from_corner(left, top, right - left, bottom - top)
            if chosen is None and number >= 0 and its.overlap(truth[index]) > 0.3:
                chosen = number
            if number == chosen and index:
                before = boxes[index - every]
                steps = np.linspace(before, its, every + 1)[1:] if before else [its]
                boxes[index + 1 - len(steps) : index + 1] = [Box(*step) for step in steps]
    return boxes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--skip", type=int, default=0, help="frames before the truth's first")
    parser.add_argument("--tracker", choices=("ours", "grip", "csrt", "bytetrack"), default="ours")
    parser.add_argument("--every", type=int, default=1, help="ByteTrack sees each n-th frame")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    rows = np.loadtxt(args.truth.read_text().replace(",", " ").splitlines())
    truth = [Box.from_corner(*row) for row in rows.tolist()]
    track = {
        "ours": ours,
        "grip": partial(frame_by_frame, grip),
        "csrt": partial(frame_by_frame, csrt),
        "bytetrack": partial(bytetrack, truth=truth, every=args.every),
    }[args.tracker]
    with tempfile.TemporaryDirectory() as folder:
        for file in frame_files(args.frames)[args.skip :][: len(truth)]:
            Path(folder, file.name).symlink_to(file.absolute())
        started_s = sum(os.times()[:4])
        boxes = track(Path(folder), truth[0])
    overlaps = np.array([b.overlap(t) if b else np.nan for b, t in zip(boxes, truth, strict=True)])
    overlaps = overlaps[np.isfinite(rows[:, 0])]
    result = {
        "overlap_by_half": np.mean(overlaps >= 0.5),
        "lost": np.mean(np.isnan(overlaps)),
        "on_something_else": np.mean(overlaps == 0),
        "cpu_ms_a_frame": 1e3 * (sum(os.times()[:4]) - started_s) / len(boxes),
    }
    print(json.dumps({name: round(float(value), 3) for name, value in result.items()}))


if __name__ == "__main__":
    main()
