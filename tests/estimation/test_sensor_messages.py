"""Real sensor_msgs, packed here by hand, and where they put things in the world."""

import array
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image, LaserScan, PointCloud2, PointField, Range
from std_msgs.msg import Header

from narcp_ros import NarcpError, State
from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
from narcp_ros.core.faults import Reason
from narcp_ros.core.rotation import from_euler, tilt_of
from narcp_ros.estimation.mapping.intake import SensorIntake, SensorSettings
from narcp_ros.estimation.mapping.mounts import parse_mounts
from narcp_ros.nodes.transforms import Tf2Mounts

NOW_S = 100.0
NORTH = from_euler(0, 0, math.pi / 2)
MOUNTS = parse_mounts(["lidar 0.5 0 0 0 0 1.5707963", "/eye_optical_frame 0 0 0.2"])


def header(frame, stamp_s=NOW_S):
    return Header(stamp=stamp_at(stamp_s), frame_id=frame)


def intake_at(attitude=NORTH, transforms=None):
    """A drone at (1, 2, 10)."""
    intake = SensorIntake(SensorSettings(mounts=MOUNTS), transforms)
    intake.poses.feed(odometry_from_state(State((1, 2, 10)), stamp_at(NOW_S), attitude=attitude))
    return intake


def cloud(points, frame="base_link", layout="<f4", rows=1, padding=0, **changes):
    """Each point has an intensity first, then z, x and y, and a ring at an odd place."""
    kind = np.dtype([("i", "u1"), *((name, layout) for name in "zxy"), ("ring", "u2")])
    packed = np.zeros(len(points), kind)
    packed["x"], packed["y"], packed["z"] = np.reshape(points, (-1, 3)).T
    data = b"".join(
        row.tobytes() + bytes(padding) for row in packed.reshape(rows, len(points) // rows)
    )
    datatype = {"4": PointField.FLOAT32, "8": PointField.FLOAT64}[layout[-1]]
    fields = [PointField(name=n, offset=kind.fields[n][1], datatype=datatype) for n in "zxy"]
    sizes = {"height": rows, "width": len(points) // rows, "point_step": kind.itemsize}
    rest = {"row_step": len(data) // rows, "is_bigendian": layout[0] == ">", "fields": fields}
    given = {"header": header(frame), "data": array.array("B", data), **sizes, **rest}
    return PointCloud2(**given | changes)


def picture(encoding="16UC1", frame="base_link", **changes):
    """4 by 3 pixels, with padded rows. Only the top right one has a return, at 4 m."""
    pixels = np.zeros((3, 5), {"32FC1": "<f4"}.get(encoding, "<u2"))
    pixels[0, 3] = 4 if encoding == "32FC1" else 4000
    given = {"height": 3, "width": 4, "step": pixels.strides[0], "encoding": encoding}
    return Image(header=header(frame), data=array.array("B", pixels.tobytes()), **given | changes)


INFO = CameraInfo(width=4, height=3, k=[3.0, 0, 1.5, 0, 4, 1, 0, 0, 1])


def placed(intake, sensor, message):
    points = intake.sweep_of(sensor, message, NOW_S).in_world()
    return points[np.isfinite(points).all(axis=1)]


@pytest.mark.parametrize(
    ("frame", "point", "expected"),
    [
        ("map", (5, 0, 1), (5, 0, 1)),
        ("/base_link", (5, 0, 1), (1, 7, 11)),
        ("lidar", (5, 0, 1), (-4, 2.5, 11)),
        ("eye_optical_frame", (1, 2, 5), (2, 7, 8.2)),
    ],
)
def test_a_cloud_is_placed_by_its_frame(frame, point, expected):
    np.testing.assert_allclose(
        placed(intake_at(), "points", cloud([point], frame)), [expected], atol=1e-5
    )


@pytest.mark.parametrize("layout", ["<f4", ">f4", "<f8"])
def test_an_organised_cloud_of_any_layout_is_placed_with_roll_and_pitch(layout):
    rng = np.random.default_rng(0)
    points, angles = rng.uniform(-9, 9, (12, 3)), rng.uniform(-0.7, 0.7, 3)
    points[[2, 7]] = np.nan
    message = cloud(points, layout=layout, rows=3, padding=5)
    expected = Rotation.from_euler("xyz", angles).apply(np.delete(points, [2, 7], 0)) + np.array(
        [1, 2, 10]
    )
    np.testing.assert_allclose(
        placed(intake_at(from_euler(*angles)), "points", message), expected, atol=1e-4
    )
    assert tilt_of(from_euler(*angles)) == pytest.approx(angles[:2])


def test_a_late_cloud_is_placed_where_the_drone_was():
    intake = SensorIntake(SensorSettings())
    for step, yaw in enumerate((0, math.pi - 0.1, 0.1 - math.pi, 0, 0)):
        state = State((step, 0, 10), (10, 0, 0), yaw)
        intake.poses.feed(odometry_from_state(state, stamp_at(NOW_S - 0.4 + 0.1 * step)))
    for age_s, x in ((0.25, 1.5 - 5), (-0.05, 4.5 + 5)):
        message = cloud([(5, 0, 0)], header=header("base_link", NOW_S - age_s))
        np.testing.assert_allclose(placed(intake, "points", message), [(x, 0, 10)], atol=1e-4)


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_a_depth_pixel_is_placed_by_the_cameras_info(encoding):
    intake = intake_at()
    doubled = CameraInfo(width=8, height=6, k=[6.0, 0, 3.5, 0, 8, 2.5, 0, 0, 1])
    for intake.camera_info in (INFO, doubled):  # 2 m to the right, and 1 m up
        np.testing.assert_allclose(
            placed(intake, "depth", picture(encoding)), [(3, 6, 11)], atol=1e-5
        )


def test_a_scan_and_a_range_tilt_with_the_drone():
    intake = intake_at(from_euler(0, math.pi / 6, 0))
    beams = {"angle_min": 0.0, "angle_increment": math.pi / 2, "ranges": [4.0, 3.0, math.inf]}
    scan = LaserScan(header=header("base_link"), range_max=9.0, **beams)
    np.testing.assert_allclose(
        placed(intake, "scan", scan), [(1 + 12**0.5, 2, 8), (1, 5, 10)], atol=1e-5
    )
    for frame, expected in (("base_link", (-1, 2, 10 - 12**0.5)), ("map", (1, 2, 6))):
        down = Range(header=header(frame), range=4.0, max_range=9.0)
        np.testing.assert_allclose(placed(intake, "range", down), [expected], atol=1e-5)


def test_no_return_is_no_fault():
    intake = intake_at()
    assert intake.take(
        "range", Range(header=header("base_link"), range=math.inf, max_range=9.0), NOW_S
    )
    assert intake.take("points", cloud([], fields=[]), NOW_S)
    assert intake.sweep_of("points", cloud(np.full((4, 3), np.nan), rows=2), NOW_S).blank
    assert intake.mapper.fault(NOW_S) is None


ONE = [(5, 0, 0)]
XYZ_AT = [PointField(name=name, offset=0, datatype=7) for name in "xyz"]


@pytest.mark.parametrize(
    ("sensor", "message", "cause"),
    [
        ("points", cloud(ONE, "velodyne"), "'velodyne' is neither 'map' nor 'base_link'"),
        ("points", cloud(ONE, ""), "obstacle_mounts"),
        ("points", cloud(ONE, width=4_000_000_000, height=9), "thin it to 1,000,000"),
        ("points", cloud(ONE, width=2), "15 bytes do not make 1 by 2"),
        ("points", cloud(ONE, width=0), "do not make"),
        ("points", cloud(ONE, point_step=0), "do not make"),
        ("points", cloud(ONE * 4, rows=2, row_step=3), "do not make"),
        ("points", cloud(ONE, fields=XYZ_AT[:1]), "no field y"),
        ("points", cloud(ONE, fields=XYZ_AT), "y has a wrong offset"),
        ("points", cloud(ONE, fields=[PointField(name="x", offset=14, datatype=7)]), "offset"),
        ("points", cloud(ONE, fields=[PointField(name="x", datatype=99)]), "no field x of floats"),
        ("points", cloud([(math.nan,) * 3]), "only NaN"),
        ("points", cloud(ONE, header=header("map", NOW_S - 5)), "5.00 s old"),
        ("points", cloud(ONE, header=header("map", NOW_S + 5)), "5.00 s ahead"),
        ("points", cloud(ONE, header=header("map", NOW_S - 0.5)), "no odometry"),
        ("depth", picture("rgb8"), "publish 16UC1 or 32FC1"),
        ("depth", picture(step=2), "do not make 3 rows"),
        ("depth", picture(width=90_000, height=90_000), "scale it"),
        ("depth", picture(frame="map"), "is the world's"),
        ("depth", picture(), "Nothing has come on obstacles/camera_info"),
        ("scan", LaserScan(header=header("base_link")), "lacks ranges"),
        ("range", Range(header=header("sonar"), range=1.0, max_range=9.0), "'sonar'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_nonsense_is_that_sensors_fault(sensor, message, cause):
    intake = intake_at()
    assert not intake.take(sensor, message, NOW_S)
    fault = intake.mapper.fault(NOW_S)
    assert fault.reason is Reason.SENSOR_INVALID and cause in fault.detail


def test_a_stamp_from_the_future_does_not_lock_out_the_next_cloud():
    intake = intake_at()
    intake.take("points", cloud(ONE, header=header("map", NOW_S + 99)), NOW_S)
    assert intake.take("points", cloud(ONE), NOW_S) and intake.mapper.fault(NOW_S) is None


@pytest.mark.parametrize(
    "text", ["lidar", "lidar 0 0", "lidar 0 0 nan", "a 0 0 30", "a 0 0 0 0 45 0"]
)
def test_a_wrong_mount_is_refused(text):
    with pytest.raises(NarcpError, match="FRAME X Y Z"):
        parse_mounts([text])


def test_a_mount_from_tf2_is_used_and_reported_for_a_replay(monkeypatch):
    """The ROS wheels have no tf2, so this one knows a single frame, and only its newest place."""

    def lookup_transform(target, source, time):
        if (target, source, time.nanoseconds) != ("base_link", "eye", 0):
            raise LookupError
        at, q = {"x": 0.1, "y": 0, "z": 0}, {"x": -0.5, "y": 0.5, "z": -0.5, "w": 0.5}
        found = SimpleNamespace(translation=SimpleNamespace(**at), rotation=SimpleNamespace(**q))
        return SimpleNamespace(transform=found)

    tf2 = SimpleNamespace(
        __spec__=True,
        Buffer=lambda: SimpleNamespace(lookup_transform=lookup_transform),
        TransformListener=lambda buffer, node: None,
        TransformException=LookupError,
    )
    monkeypatch.setitem(sys.modules, "tf2_ros", tf2)
    intake = intake_at(transforms=Tf2Mounts(None))
    intake.camera_info = INFO
    np.testing.assert_allclose(
        placed(intake, "depth", picture(frame="eye")), [(3, 6.1, 11)], atol=1e-5
    )
    assert intake.take("points", cloud(ONE, "lidar"), NOW_S)
    assert intake.report()["obstacle_mounts"] == "eye 0.1 0 0 0 0 0, lidar 0.5 0 0 0 0 1.5708"
    assert list(SensorSettings.from_report(intake.report()).mounts) == ["eye", "lidar"]


@pytest.mark.parametrize("ahead_m", [150.0, math.nan])
def test_a_mount_from_tf2_must_be_near_the_body(ahead_m):
    intake = intake_at(transforms=lambda *_: ((ahead_m, 0, 0), (0, 0, 0, 1)))
    with pytest.raises(NarcpError, match="in metres, within 2"):
        intake.sweep_of("points", cloud(ONE, "lidar"), NOW_S)
