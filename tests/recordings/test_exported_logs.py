"""Other programs' files give the flight that they hold, and nothing is guessed in silence."""

import json
import math

import flight_files
import numpy as np
import pytest
from exported_files import (
    EPOCH_S,
    HALF,
    PX4_FIELDS,
    columns,
    gpx,
    latitude,
    motive,
    ns,
    px4_bag,
    table,
    tlog,
)

from narcp_ros import NarcpError
from narcp_ros.cli.main import main
from narcp_ros.recordings import read_recording
from narcp_ros.recordings.reading import target_path

EAST, NORTH, NO_YAW = 0, math.pi / 2, 0
POSE = "position.x position.y position.z orientation.x orientation.y orientation.z orientation.w"


def save(tmp_path, content):
    path = tmp_path / "flight"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_flight(source, seconds, moved_m, yaw=None):
    recording = read_recording(source)
    (stretch,) = recording.own
    states = stretch.at(np.array([stretch.start_s, stretch.end_s]))
    assert stretch.end_s - stretch.start_s == pytest.approx(seconds, abs=1e-3)
    np.testing.assert_allclose(states.position[1] - states.position[0], moved_m, atol=0.02)
    assert yaw is None or states.yaw[0] == pytest.approx(yaw, abs=1e-4)
    return recording.logs[0]


# The file, then how far it moves east, north and up in 5 s, and where its nose points.
EXPORTS = {
    "PlotJuggler": (
        table("__time," + columns("/odom/pose/pose/position/", "x y z"), lambda t: (t, t, 0, 5)),
        (5, 0, 0),
        NO_YAW,
    ),
    "PlotJuggler, a message a row": (
        table(
            f"__time,{columns('/imu/linear_acceleration/', 'x y z')},"
            + columns("/odom/", "header/stamp/nanosec header/stamp/sec pose/covariance/[0;0]")
            + f",{columns('/odom/pose/pose/position/', 'x y z')}",
            lambda t: [
                (EPOCH_S + 2 * t, 1, 2, 9.8, *[""] * 6),
                (EPOCH_S + 2 * t, "", "", "", *divmod(ns(t), 10**9)[::-1], 0, t, 0, 5),
            ],
        ),
        (5, 0, 0),
        NO_YAW,
    ),
    "PlotJuggler of PX4": (
        table(
            "__time," + columns("vehicle_local_position/", "ref_alt ref_lat ref_lon heading x y z"),
            lambda t: (t, 400, 47, 8, 0, t, 0, -t),
        ),
        (0, 5, 5),
        NORTH,
    ),
    "rosbag_to_csv": (
        table(
            f"time,.header.stamp.secs,.header.stamp.nsecs,{columns('.pose.pose.', POSE)},.cov",
            lambda t: (f"2025/06/01/10:00:{t:09.6f}", 0, 0, t, 0, 5, 0, 0, HALF, HALF, '"(1, 2)"'),
        ),
        (5, 0, 0),
        NORTH,
    ),
    "bag2csv": (
        table(
            "rosbagTimestamp,header,stamp,secs,nsecs,pose,position,x,y,z,orientation,x,y,z,w",
            lambda t: (9, "", "", *divmod(ns(t), 10**9), "", "", t, 0, 5, "", 0, 0, HALF, HALF),
        ),
        (5, 0, 0),
        NORTH,
    ),
    "rostopic fix": (
        table(
            "%time," + columns("field.", "header.stamp status.status latitude longitude altitude"),
            lambda t: (ns(t), ns(t), *((-1, 1) if t == 2 else (0, latitude(1.1 * t))), 8, 400),
        ),
        (0, 5.5, 0),
        NO_YAW,
    ),
    "rostopic in simulated time": (
        table(f"%time,{columns('field.pose.', POSE)}", lambda t: (t * 1e9, t, 0, 5, 0, 0, 0, 1)),
        (5, 0, 0),
        EAST,
    ),
    "a NED topic": (
        table("__time," + columns("/odom_ned/pose/position/", "x y z"), lambda t: (t, t, 0, -t)),
        (0, 5, 5),
        NO_YAW,
    ),
    "ulog2csv GPS": (
        table(
            "timestamp,latitude_deg,longitude_deg,altitude_msl_m,altitude_ellipsoid_m,heading",
            lambda t: (round(t * 1e6), latitude(1.1 * t), 8, 400, 448 + t, "nan"),
        ),
        (0, 5.5, 0),
        NO_YAW,
    ),
    "ulog2csv GPS in integers": (
        table(
            "timestamp,lat,lon,alt,noise_per_ms,fix_type",
            lambda t: (t * 1e6, round(latitude(t) * 1e7), 8e7, 4e5 + 1e3 * t, 90, 3),
        ),
        (0, 5, 5),
        NO_YAW,
    ),
    "ulog2csv odometry": (
        table(
            "timestamp,timestamp_sample,position[0],position[1],position[2],q[0],q[1],q[2],q[3]",
            lambda t: (t * 1e6 + 9, t * 1e6, t, 0, -t, HALF, 0, 0, HALF),
        ),
        (0, 5, 5),
        EAST,
    ),
    "Airdata": (
        table(
            "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),"
            "max_altitude(feet), compass_heading(degrees),gimbal_heading(degrees),message",
            lambda t: (t * 1e3, "2025-06-01 10:00:00", latitude(t), 8, 2 * t, 99, 90, 7, "ok"),
        ),
        (0, 5, 3.048),
        EAST,
    ),
    "AirSim": (
        table(
            "VehicleName\tTimeStamp\tPOS_X\tPOS_Y\tPOS_Z\tQ_W\tQ_X\tQ_Y\tQ_Z\tImageFile",
            lambda t: ("Drone1", ns(t) // 10**6, t, 0, -t, 1, 0, 0, 0, "a.png;b.png"),
            separator="\t",
        ),
        (0, 5, 5),
        NORTH,
    ),
    "Motive marker": (
        motive(
            *("Marker,Marker,Marker", "m,m,m", "Position,Position,Position", "X,Y,Z"),
            lambda t: (200 * t, 1000 + 100 * t, 0),
        ),
        (1, 0, 0.5),
        NO_YAW,
    ),
    "Motive body": (
        motive(
            "Rigid Body," * 7 + "Marker,Marker,Marker,Rigid Body",
            "cf," * 7 + "cf:1,cf:1,cf:1,cf",
            "Rotation," * 4 + "Position," * 6 + "Mean Marker Error",
            "X,Y,Z,W,X,Y,Z,X,Y,Z,",
            lambda t: (0, HALF, 0, HALF, 0, 100 + 10 * t, -20 * t, 1, 2, 3, 0.1),
            unit="Centimeters",
        ),
        (0, 1, 0.5),
        NORTH,
    ),
    "Vicon": (
        table(
            "Objects\n10\n,,Global Angle cf:cf\nFrame,Sub Frame,RX,RY,RZ,TX,TY,TZ\n"
            ",,rad,rad,rad,mm,mm,mm",
            lambda t: (round(t * 10) + 1, 0, 0, 0, 0, 200 * t, 0, 100 * t),
        ),
        (1, 0, 0.5),
        NO_YAW,
    ),
    "north, east and down": (
        table("time,north,east,down,yaw", lambda t: (t, t, 0, -t, 0)),
        (0, 5, 5),
        NORTH,
    ),
    "a plain table with others' words in it": (
        table(
            "time(millisecond),x,y,z,accel_x,accel_y,accel_z,ned_x,altitude_msl_m,heading,gps_time",
            lambda t: (t * 1e3, t, 0, t, 1, 2, 3, 4, 5, "north", "soon"),
        ),
        (5, 0, 5),
        NO_YAW,
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_as_it_is(tmp_path, name):
    text, moved_m, yaw = EXPORTS[name]
    assert not assert_flight(save(tmp_path, text), 5, moved_m, yaw).warnings


def test_eight_columns_under_a_header_are_not_tum(tmp_path):
    header = "__time," + columns("/cf/pose/", " ".join(sorted(POSE.replace(".", "/").split())))
    text = table(
        header, lambda t: (t, 1, 0, 0, 0, 0.3 * math.cos(t), 0.3 * math.sin(t), 1), seconds=10
    )
    position = read_recording(save(tmp_path, text)).own[0].track.position
    np.testing.assert_allclose(np.hypot(*position[:, :2].T), 0.3)
    assert set(position[:, 2]) == {1}
    assert np.linalg.norm(np.diff(position, axis=0), axis=1).sum() == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(
    "header", ["zeit,a,b,c,d,e,f,g", "# s a1 a2 a3 a4 a5 a6 a7", "zeit,a,b,c,d,e,f,g\n-,-,m"]
)
def test_a_header_that_is_not_understood_is_refused(tmp_path, header):
    with pytest.raises(NarcpError, match=r"header .* is not understood"):
        read_recording(save(tmp_path, table(header, lambda t: (t, t, 0, 0, 0, 0, 0, 1))))


def test_a_bare_x_of_something_else_is_no_position_unless_it_is_named(tmp_path):
    path = save(tmp_path, table("time,gyro_x,gyro_y,gyro_z", lambda t: (t, t, 0, 0)))
    with pytest.raises(NarcpError, match=r"no position.*among gyro"):
        read_recording(path)
    assert_flight(f"{path},own_topic=gyro", 5, (5, 0, 0))


def test_px4s_frame_flags_and_resets(tmp_path):
    text = table(
        "timestamp,x,y,z,vx,vy,vz,heading,Xy Valid,z_valid,xyResetCounter",
        lambda t: (6e7 + t * 1e6, t, 0, -t, 1, 0, -1, 0, t >= 1, 1, int(t > 5)),
        seconds=5.1,
    )
    log = assert_flight(path := save(tmp_path, text), 4, (0, 4, 4), NORTH)
    assert log.dropped == {"the vehicle: invalid": 10, "the vehicle: alone between gaps": 1}
    assert_flight(f"{path},frame=enu", 4, (4, 0, -4))


@pytest.mark.parametrize(
    "text",
    [
        table(
            f"__time,{columns('/a/pose/', POSE)},{columns('/b/pose/', POSE)}",
            lambda t: (t, t, 0, 0, 0, 0, 0, 1, t, 0, 5, 0, 0, 0, 1),
        ),
        table(
            "VehicleName,TimeStamp,POS_X,POS_Y,POS_Z,Q_W,Q_X,Q_Y,Q_Z",
            lambda t: [(n, t * 1e3, 0, t, z, 1, 0, 0, 0) for n, z in (("a", 0), ("b", -5))],
        ),
    ],
    ids=["columns", "rows"],
)
def test_several_vehicles_in_a_table_are_chosen_by_name(tmp_path, text):
    path = save(tmp_path, text)
    with pytest.raises(NarcpError, match=r"several vehicles' poses \(a, b\)"):
        read_recording(path)
    (episode,) = read_recording(f"{path},own_topic=a,target_topic=b").episodes
    np.testing.assert_allclose(episode.seen.target.position[-1], (5, 0, 5), atol=1e-6)


@pytest.mark.parametrize("notes", [{2: '"gust'}, {2: '"gust', 2.5: '5" prop'}, {5: '"end'}])
@pytest.mark.parametrize("first", [False, True])
def test_a_stray_quote_swallows_no_row(tmp_path, notes, first):
    def row(t):
        return (notes.get(t, "calm"), t, t, 0, 0) if first else (t, t, 0, 0, notes.get(t, "calm"))

    path = save(tmp_path, table("note,t,x,y,z" if first else "t,x,y,z,note", row))
    assert len(read_recording(path).own[0].track.time_s) == 51


def test_what_was_assumed_is_said_and_can_be_set(tmp_path, caplog):
    path = save(tmp_path, table("t,x,y,z", lambda t: (t, 200 * t, 100 * t, 0)))
    read_recording(path)
    assert "assumed metres" in caplog.text and "z up" in caplog.text
    assert "224 m/s, faster than drones fly" in caplog.text
    log = assert_flight(f"{path},length_unit=mm,frame=y_up,time_unit=s", 5, (1, 0, 0.5))
    assert not log.assumed and not log.warnings


@pytest.mark.parametrize(
    ("speed_mps", "rate_hz", "size"), [(0.5, 100, 10), (10, 50, 5), (20, 10, 3)]
)
def test_stamps_in_bursts_are_no_reset_but_a_jump_among_them_is(tmp_path, speed_mps, rate_hz, size):
    def row(t, jump_m):
        step = round(t * rate_hz)
        held = -step % size if 3 * size < step <= 15 * size else 0
        stamp_s = EPOCH_S + (step + held) / rate_hz - held * 1e-3
        return stamp_s, speed_mps * t, jump_m * (t > 3), 1.5, 0, 0, 0, 1

    path = save(tmp_path, table("", lambda t: row(t, 0), 6, rate_hz, " "))
    assert not assert_flight(path, 6, (6 * speed_mps, 0, 0)).warnings
    np.testing.assert_allclose(target_path(path).states.velocity[15:45, 0], speed_mps, rtol=0.05)
    path = save(tmp_path, table("", lambda t: row(t, 3), 6, rate_hz, " "))
    assert len(read_recording(path).own) == 2


def px4_rows(stamp_us=lambda step: ns(step / 10) // 1000):
    return [(stamp_us(step), step / 10, 0, -5, 1, 0, 0, 0) for step in range(100)]


@pytest.mark.parametrize("stray", [range(50, 53), range(3), range(70, 100)])
def test_stamps_since_boot_among_unix_times_lose_nothing(tmp_path, stray):
    rows = px4_rows(lambda step: step * 10**5 + (6 * 10**7 if step in stray else EPOCH_S * 10**6))
    log = assert_flight(px4_bag(tmp_path / "a", rows, definition=PX4_FIELDS), 9.9, (0, 9.9, 0))
    assert f"{len(stray)} stamp(s)" in log.warnings[0] and not log.dropped


@pytest.mark.parametrize("off_s", [-37, 3600])
def test_a_few_stamps_of_a_nearby_clock_are_dropped(tmp_path, off_s):
    rows = px4_rows(lambda step: ns(step / 10 + off_s * (50 <= step < 53)) // 1000)
    log = assert_flight(px4_bag(tmp_path / "a", rows, definition=PX4_FIELDS), 9.9, (0, 9.9, 0))
    assert log.dropped == {"/fmu/out/state: out of order": 3}


def test_a_bag_from_humble_reads_with_a_folder_of_definitions(tmp_path):
    bag, folder = px4_bag(tmp_path / "a", px4_rows()), tmp_path / "px4_msgs"
    with pytest.raises(NarcpError, match="add ,definitions=FOLDER"):
        read_recording(bag)
    with pytest.raises(NarcpError, match=r"no VehicleLocalPosition\.msg in"):
        read_recording(f"{bag},definitions={folder}")
    definition = folder / "msg" / "VehicleLocalPosition.msg"
    definition.parent.mkdir(parents=True)
    for wrong in (PX4_FIELDS + "float64 more", PX4_FIELDS.replace("float32 vz\n", "")):
        definition.write_text(wrong)
        with pytest.raises(NarcpError, match="do not fit the definition"):
            read_recording(f"{bag},definitions={folder}")
    definition.write_text("# In NED.\nuint32 MESSAGE_VERSION = 1\n" + PX4_FIELDS)
    for given in (folder, definition):
        assert_flight(f"{bag},definitions={given}", 9.9, (0, 9.9, 0), NORTH)


def test_px4s_odometry_in_a_bag(tmp_path):
    fields = "uint64 timestamp\nfloat32[3] position\nfloat32[4] q\nuint8 reset_counter\n"
    rows = [(ns(i / 10) // 1000, i / 10, 0, -i / 10, HALF, 0, 0, HALF, 0) for i in range(51)]
    bag = px4_bag(tmp_path / "a", rows, "VehicleOdometry", "<Q7fB", fields)
    assert_flight(bag, 5, (0, 5, 5), EAST)


def test_a_bags_ned_frame_is_turned(tmp_path):
    t = flight_files.times(5)
    rows = np.outer(t, [1, 0, -1, 0, 0, 0, 0, 0]) + np.array([0, 0, 0, 1, 0, -1, 0, 0])
    bag = flight_files.write_bag(tmp_path / "a", t, {"/odom": rows}, frames={"/odom": "map_ned"})
    assert not assert_flight(bag, 5, (0, 5, 5), NORTH).warnings


def test_gpx(tmp_path):
    assert_flight(save(tmp_path, gpx()), 10, (0, 11, 0))
    log = assert_flight(save(tmp_path, gpx(60, 10).encode("utf-16")), 60, (0, 66, 0))
    assert log.assumed == ["straight lines between samples up to 10 s apart"]
    for text, cause in ((gpx()[:-50], "damaged"), (gpx().replace("time>", "cmt>"), "with times")):
        with pytest.raises(NarcpError, match=cause):
            read_recording(save(tmp_path, text))


def test_tlog(tmp_path):
    assert not assert_flight(save(tmp_path, tlog()), 10, (0, 10, 0), EAST).warnings
    log = assert_flight(save(tmp_path, tlog(healthy_from_s=2)[:-9]), 7.75, (0, 7.75, 0))
    assert log.dropped == {"system 1: invalid": 8} and "cut" in log.warnings[0]
    path = save(tmp_path, tlog(systems=(1, 2)))
    with pytest.raises(NarcpError, match="own_topic=1"):
        read_recording(path)
    seen = read_recording(f"{path},own_topic=1,target_topic=2").episodes[0].seen
    np.testing.assert_allclose(
        seen.target.position[50] - seen.own.position[50], (0, 0, 5), atol=0.05
    )


@pytest.mark.parametrize("gap", [True, False])
def test_a_target_path_is_the_part_that_moves(tmp_path, capsys, caplog, gap):
    def row(t):
        return [] if gap and 40 < t < 45 else (t, 8 * max(t - 45, 0), 0, 10)

    path = save(tmp_path, table("time,x,y,z", row, 80, 2))
    found = target_path(path)
    assert found.start_s == pytest.approx(45, abs=1) and found.time_s[-1] == pytest.approx(
        35, abs=1
    )
    words = ["eval", "--policy", "hold", "--episodes", "1", "--target-path", str(path), "--json"]
    assert main(words) == 0
    assert json.loads(capsys.readouterr().out)["target_path"].endswith(f" to 80.0 s of {path}")
    assert "too fast for the vehicle: its level speed reaches 8.0 m/s" in caplog.text


def test_a_short_or_still_target_path_says_so(tmp_path, caplog):
    target_path(save(tmp_path, table("time,x,y,z", lambda t: (t, t, 0, 10), 3)))
    assert "it ends after 3.0 s, so the target hovers" in caplog.text
    assert target_path(save(tmp_path, table("t,x,y,z", lambda t: (t, 0, 0, 1)))).time_s[-1] == 5
    assert "hardly moves" in caplog.text
