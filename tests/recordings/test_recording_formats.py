"""Every format gives the same flight; a cut or wrong file gives what is whole, or a clear error."""

import sqlite3
from contextlib import closing
from itertools import product

import flight_files as files
import numpy as np
import pytest
from flight_files import pursuer, target, times
from rosbags.highlevel import AnyReader
from rosbags.rosbag1 import Writer as Writer1
from rosbags.rosbag2 import CompressionFormat, CompressionMode
from rosbags.typesys import Stores, get_typestore

from narcp_ros import NarcpError
from narcp_ros.core.state import States
from narcp_ros.estimation.odometry import state_from_odometry
from narcp_ros.recordings import log as log_module
from narcp_ros.recordings import read_recording
from narcp_ros.recordings.formats.bag_streams import quick_odometry
from narcp_ros.recordings.reading import target_path

T = times()
BOTH = {"/uav/odom": pursuer(T), "/target/odom": target(T)}


def assert_is_the_flight(source, tolerance=1e-3):
    (episode,) = read_recording(source).episodes
    assert len(episode.seen) == 101
    assert max(files.largest_errors(episode).values()) < tolerance


@pytest.mark.parametrize("name", files.FORMATS)
def test_each_format_gives_the_same_states_and_is_left_unchanged(tmp_path, name):
    source = files.save_pursuit(tmp_path, name)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    # ArduPilot stores yaw in hundredths of a degree, and its rate is derived from that.
    assert_is_the_flight(source, 3e-3 if name == "ardupilot" else 1e-4)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("kind", "compression"),
    [
        ("mcap", (CompressionMode.STORAGE, CompressionFormat.ZSTD)),
        ("sqlite", (CompressionMode.FILE, CompressionFormat.ZSTD)),
        ("sqlite", (CompressionMode.MESSAGE, CompressionFormat.ZSTD)),
        ("ros1", (Writer1.CompressionFormat.LZ4,)),
        ("ros1", (Writer1.CompressionFormat.BZ2,)),
    ],
)
def test_compressed_bags(tmp_path, kind, compression):
    assert_is_the_flight(files.write_bag(tmp_path / "a", T, BOTH, kind, compression=compression))


def test_sqlite_bag_without_definitions_and_with_a_journal(tmp_path):
    path = next(files.write_bag(tmp_path / "a", T, BOTH, "sqlite").glob("*.db3"))
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("DROP TABLE message_definitions")
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("DELETE FROM messages WHERE id > 202")  # so far only in the journal
        assert len(read_recording(path).episodes[0].seen) == 51


def single_file(folder, name):
    if name in ("mcap", "sqlite", "ros1"):
        bag = files.write_bag(folder / "a", T, {"/odom": pursuer(T)}, name)
        return bag if name == "ros1" else next(bag.glob("a.*"))
    return getattr(files, f"write_{name}")(folder / "a", T, pursuer(T))


SINGLE = ["mcap", "sqlite", "ros1", "ulog", "ardupilot", "tum", "euroc", "csv"]


@pytest.mark.parametrize("name", SINGLE)
def test_cut_file_gives_what_is_whole(tmp_path, name, caplog):
    path = single_file(tmp_path, name)
    data = path.read_bytes()
    end = len(data) * 2 // 3
    path.write_bytes(data[: data.index(b"\n", end) + 30 if name in SINGLE[5:] else end + 1])
    found = target_path(path)
    assert 4 < found.time_s[-1] < 7
    np.testing.assert_allclose(found.states.position, pursuer(found.time_s)[:, :3], atol=1e-4)
    assert "cut" in caplog.text and str(path) in caplog.text


@pytest.mark.parametrize("name", SINGLE)
def test_damage_never_escapes_as_another_exception(tmp_path, name):
    path = single_file(tmp_path, name)
    whole, rng, outcomes = path.read_bytes(), np.random.default_rng(0), set()
    for trial in range(24):
        data = np.frombuffer(whole, np.uint8).copy()
        reach = len(data) if trial % 3 else 600  # headers get their share
        data[rng.integers(reach, size=3)] = rng.integers(256, size=3)
        path.write_bytes(data[: rng.integers(1, reach)] if trial % 2 else data)
        try:
            outcomes.add(np.isfinite(target_path(path).states.to_array()).all())
        except NarcpError as error:
            assert str(path) in str(error)
    assert outcomes == {True}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a bag"),
        (b"Dear diary,\nwe flew.\n", "not a bag"),
        (b"\x89MCAP0\r\n", "no whole message"),
        (b"x" * 300_000, "too long"),
        (None, "no such file"),
    ],
    ids=range(6),
)
def test_wrong_file_is_named(tmp_path, content, cause):
    path = tmp_path / "flight.mcap"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(NarcpError, match=rf"flight\.mcap: .*{cause}"):
        read_recording(path)


def test_size_limits(tmp_path, monkeypatch):
    path = single_file(tmp_path, "csv")
    monkeypatch.setattr(log_module, "MAX_SAMPLES", 100)
    with pytest.raises(NarcpError, match="over 100 samples"):
        read_recording(path)
    with path.open("r+b") as file:
        file.truncate(2 << 30)  # sparse
    with pytest.raises(NarcpError, match="limit of 1 GiB"):
        read_recording(path)


def test_topics_are_named_where_they_are_ambiguous(tmp_path):
    bag = files.write_bag(tmp_path / "a", T, {"/b/odom": target(T), "/a/odom": pursuer(T)})
    with pytest.raises(NarcpError, match=r"/b/odom, /a/odom.*own_topic="):
        read_recording(bag)
    with pytest.raises(NarcpError, match="no pose topic /c; those it has: /b/odom, /a/odom"):
        read_recording(f"{bag},own_topic=/c")
    assert_is_the_flight(f"{bag},own_topic=a/odom,target_topic=/b/odom")
    path = target_path(f"{bag},target_topic=/b/odom")
    np.testing.assert_allclose(path.states.position[0], target(T)[0, :3])


def test_vehicles_in_different_frames_need_an_origin(tmp_path):
    moved = {**BOTH, "/target/odom": target(T) - [1, 2, 3, 0, 0, 0, 0, 0]}
    bag = files.write_bag(tmp_path / "a", T, moved, frames={"/target/odom": "other"})
    with pytest.raises(NarcpError, match="'map' and the target in 'other'"):
        read_recording(bag)
    assert_is_the_flight(f"{bag},target_origin=1:2:3")


def test_logs_of_two_autopilots_meet_by_gps_time_and_origin(tmp_path):
    # At 47 degrees and 400 m, 0.0001 degrees of latitude are 11.118 m.
    shifted = target(T) - [0, 11.118, 2, 0, 0, 0, 0, 0]
    own = files.write_ulog(tmp_path / "own.ulg", T, pursuer(T))
    other = files.write_ardupilot(tmp_path / "t.bin", T, shifted, origin=(47.0001, 8.0, 402.0))
    assert_is_the_flight(f"{own},target={other}")


def test_logs_without_gps_are_not_aligned_by_guess(tmp_path):
    own = files.write_ulog(tmp_path / "own.ulg", T, pursuer(T), 50, origin=None)
    other = files.write_ulog(tmp_path / "target.ulg", T, target(T), 52, origin=None)
    pair = f"{own},target={other}"
    with pytest.raises(NarcpError, match="clock_offset"):
        read_recording(pair)
    with pytest.raises(NarcpError, match="target_origin"):
        read_recording(f"{pair},clock_offset=-2")
    with pytest.raises(NarcpError, match="share no unbroken"):
        read_recording(f"{pair},clock_offset=100,target_origin=0:0:0")
    assert_is_the_flight(f"{pair},clock_offset=-2,target_origin=0:0:0")


def test_ulog_flags_resets_and_setpoints(tmp_path):
    setpoints = np.tile([1.0, 2.0, 0.5, 0.25], (len(T), 1))
    path = files.write_ulog(
        tmp_path / "a", T, pursuer(T), valid=T >= 1, resets=(T > 5) * 1, setpoints=setpoints
    )
    recording = read_recording(path)
    assert [(s.start_s, s.end_s) for s in recording.own] == [
        pytest.approx((51, 55)),
        pytest.approx((55.05, 60)),
    ]
    assert recording.logs[0].dropped == {"vehicle_local_position: invalid": 20}
    np.testing.assert_allclose(recording.commands.values, setpoints)


def test_ulog_without_a_position_estimate_names_the_flag(tmp_path):
    path = files.write_ulog(tmp_path / "a", T, pursuer(T), valid=T < 0)
    with pytest.raises(NarcpError, match="xy_valid is false throughout"):
        read_recording(path)


def test_ardupilot_samples_without_a_position_solution_are_dropped(tmp_path):
    status = np.where(T < 2, 0b10100111, 0b111111).tolist()  # holding a constant position
    path = files.write_ardupilot(tmp_path / "a", T, pursuer(T), status=status)
    assert read_recording(path).logs[0].dropped == {"XKF1: invalid": 40}


def test_bag_stamps_that_run_backwards(tmp_path):
    swapped = T.copy()
    swapped[[50, 51]] = swapped[[51, 50]]
    log = read_recording(files.write_bag(tmp_path / "a", swapped, {"/o": pursuer(swapped)})).logs[0]
    assert log.dropped == {"/o: out of order": 1} and "backwards" in log.warnings[0]
    with pytest.raises(NarcpError, match=r"/o run backwards, by 4\.95 s at sample 101"):
        read_recording(files.write_bag(tmp_path / "b", T % 5, {"/o": pursuer(T)}))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (",stand=5", "Unknown recording option 'stand'"),
        (",standoff=-1", "positive"),
        (",standoff=5,standoff=6", "once"),
        (",target_origin=1:2", "EAST:NORTH:UP"),
        (",clock_offset=nan", "SECONDS"),
        (",clock_offset=1", "no target"),
        (",own_topic=/a", "no pose topic /a"),
        (",command_topic=/a", "only bags"),
    ],
)
def test_bad_options(tmp_path, options, cause):
    with pytest.raises(NarcpError, match=cause):
        read_recording(f"{single_file(tmp_path, 'csv')}{options}")


def test_existing_path_is_taken_whole(tmp_path):
    assert len(target_path(files.write_tum(tmp_path / "a,wind=3", T, pursuer(T))).time_s) == 101


def test_quick_odometry_agrees_with_the_library_for_any_frame_names(tmp_path):
    store = get_typestore(Stores.ROS2_JAZZY)
    with AnyReader([files.write_bag(tmp_path / "a", T[:1], BOTH)]) as bag:
        message = store.deserialize_cdr(next(bag.messages())[2], "nav_msgs/msg/Odometry")
    expected = States.of(state_from_odometry(message)).to_array()[0].tolist()
    for frame, child in product(range(9), repeat=2):
        message.header.frame_id, message.child_frame_id = "f" * frame, "c" * child
        data = bytes(store.serialize_cdr(message, message.__msgtype__))
        assert quick_odometry(data) == (files.START_S, "f" * frame, tuple(expected))
    assert quick_odometry(data[:-1]) is None


def test_a_topic_named_target_is_the_target(tmp_path):
    topics = {"/target_0/odometry": target(T), "/drone/odometry": pursuer(T)}
    assert_is_the_flight(files.write_bag(tmp_path / "a", T, topics))


def test_cut_ardupilot_text_log(tmp_path):
    path = files.write_ardupilot(tmp_path / "a.log", T, pursuer(T), text=True)
    assert not read_recording(path).logs[0].warnings
    text = path.read_text()
    path.write_text(text[: text.index("XKF1, 85000000") + 30])
    recording = read_recording(path)
    assert recording.own[0].end_s == pytest.approx(84.95) and "cut" in recording.logs[0].warnings[0]
