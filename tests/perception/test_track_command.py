"""`narcp track`, and the real detector."""

import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from matplotlib import cbook
from painted import GREEN, RED, picture, walker

from narcp_ros.perception.boxes import Box
from narcp_ros.perception.drawing import annotated
from narcp_ros.perception.video import Video, video_writer

OURS = ("--detector", "painted:detect")
BOX = ("--box", "92,68,16,44")


def scene(index):
    return picture((walker(100 + 3 * index), RED), (walker(250), GREEN))


@pytest.fixture
def frames(tmp_path):
    (folder := tmp_path / "my frames").mkdir()
    for index in range(12):
        cv2.imwrite(str(folder / f"f{index}.{'PNG' if index % 2 else 'png'}"), scene(index))
    (folder / "groundtruth.txt").write_text("1,2,3,4")
    (folder / "._f0.png").write_bytes(b"left by macOS")
    return folder


def test_a_folder_is_followed_in_name_order_and_annotated(narcp, frames, tmp_path):
    result = narcp("track", frames, *BOX, *OURS, "--out", tmp_path / "seen.mp4")
    assert result["boxes"][0] == [92, 68, 16, 44] and len(result["boxes"]) == 12
    for index, box in enumerate(result["boxes"]):
        assert Box.from_corner(*box).overlap(walker(100 + 3 * index)) > 0.7
    *_, last = written = list(Video(tmp_path / "seen.mp4"))
    assert len(written) == 12
    assert cv2.inRange(
        last[60:120, 115:150], (0, 170, 190), (110, 255, 255)
    ).any()  # its yellow box


def test_a_name_from_a_refusal_chooses(narcp, frames):
    assert "person 2 in green" in narcp("track", frames, "--find", "person", *OURS, fails=True)
    assert "green" in narcp("track", frames, "--find", "Person 2", *OURS)["found"]
    assert "person 2" in narcp("track", frames, "--find", "person 3", *OURS, fails=True)


def test_a_blank_first_frame_is_refused(narcp, frames):
    cv2.imwrite(str(frames / "f0.png"), scene(0) * 0)
    assert "is blank" in narcp("track", frames, *BOX, *OURS, fails=True)


def test_a_label_stays_in_the_picture():
    def ink(x):
        motion = SimpleNamespace(box=walker(x))
        thing = SimpleNamespace(name="person 1", attributes={}, lost=False, motion=motion)
        return np.count_nonzero(annotated(np.zeros((180, 320, 3), np.uint8), [thing], None))

    assert ink(308) == pytest.approx(ink(100), rel=0.05)


def test_a_video_is_followed_by_description(narcp, tmp_path):
    with video_writer(tmp_path / "a.avi", (320, 180), 25) as write:
        for index in range(6):
            write(scene(index))
    video = (tmp_path / "a.avi").rename(tmp_path / "100%d é.avi")
    result = narcp("track", video, "--find", "the person in the green shirt", *OURS)
    assert (result["found"], result["fps"]) == ("person in green and blue", 25)
    assert Box.from_corner(*result["boxes"][-1]).overlap(walker(250)) > 0.7
    assert list(tmp_path.iterdir()) == [video]  # no picture is kept unasked


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--box", "1,2,3"), "left, top, width and height"),
        (("--box", "1,2,nan,4"), "left, top, width and height"),
        (("--box", "400,20,30,30"), "320 x 180"),
        (("--find", "the person"), "could be any of"),
        (("--find", "the person in a hat"), "cannot judge 'hat'"),
        (("--find", "the blue car"), "Nothing in sight fits"),
        ((*BOX, "--out", "seen.gif"), ".mp4 or .avi"),
        ((*BOX, "--detector", "nowhere"), "is no detector"),
        ((*BOX, "--detector", "painted:walker"), "gave no detections"),
        (("--box", "-40,20,30,30"), "320 x 180"),
    ],
)
def test_bad_options_get_one_line(narcp, frames, words, said):
    assert said in narcp("track", frames, *OURS, *words, fails=True)


def test_bad_files_get_one_line_and_nothing_is_lost(narcp, frames, tmp_path):
    def error(path, *words):
        return narcp("track", path, *BOX, *OURS, *words, fails=True)

    (kept := tmp_path / "kept.mp4").write_text("not a video")
    assert "already exists" in error(frames, "--out", kept)
    assert "no video that can be read" in error(kept)
    assert "holds no frames" in error(tmp_path)
    assert "no file or folder" in error(tmp_path / "missing")
    cv2.imwrite(str(frames / "f5.PNG"), np.zeros((90, 160, 3), np.uint8))
    assert "f5.PNG is 160 x 90" in error(frames, "--out", tmp_path / "new.mp4")
    (frames / "f2.png").write_bytes((frames / "f2.png").read_bytes()[:3000])
    assert "f2.png is no whole picture" in error(frames)
    assert sorted(tmp_path.iterdir()) == [kept, frames] and kept.read_text() == "not a video"


def test_the_real_detector_finds_a_person_in_a_photograph_without_torch():
    photograph = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)
    program = f"""
import sys, cv2
from narcp_ros.perception.detr import load_detector
picture = cv2.resize(cv2.imread({str(photograph)!r}), (224, 256))
box, kind, score, *_ = max(load_detector()(picture), key=lambda each: each.score * each.box.area)
print(kind, score > 0.9, 90 < box.x < 135 and box.height > 200, "torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["person", "True", "True", "False"], done.stderr
