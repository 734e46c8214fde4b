"""Tables as people save them, and the checks that every track goes through."""

import re

import flight_files as files
import numpy as np
import pytest
from flight_files import pursuer, target, times

from narcp_ros import NarcpError
from narcp_ros.recordings import read_recording
from narcp_ros.recordings.reading import target_path

T = times()
CLEAN = "time,x,y,z,yaw\n" + "".join(f"{i / 10},{1000 + i / 4},-2.5,30,0.5\n" for i in range(31))


def table(header, row, count=31):
    return header + "\n" + "".join(",".join(map(str, row(i))) + "\n" for i in range(count))


def save(tmp_path, text):
    path = tmp_path / "flight.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


ORDINARY = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "utf-16 and tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "grouped": re.sub(r";1(0\d\d),", r";1.\1,", CLEAN.replace(",", ";").replace(".", ",")),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "title and blank rows": "Flight 3, Tuesday\n,,,,\n" + CLEAN.replace("\n", "\n\n"),
    "aligned": CLEAN.replace(",", "   "),
    "headings": CLEAN.replace("time,x,y,z,yaw", "Time (s), Pos X [m], pos.y ,Z_m,YAW"),
    "row of units": CLEAN.replace("yaw\n", "yaw\ns,m,m,m,rad\n"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "notes": CLEAN.replace("\n", ',"a, b\nc"\n').replace('"a, b\nc"', "note", 1),
    "units": table(
        "TimeUS,x_cm,y (mm),z,yaw_deg", lambda i: (i * 10**5, 1e5 + 25 * i, -2500, 30, 28.6478898)
    ),
    "dates": table(
        "time,x,y,z,yaw",
        lambda i: (f"2024-05-01T12:00:{i / 10:04.1f}Z", 1e3 + i / 4, -2.5, 30, 0.5),
    ),
    "unix ms": table("t,x,y,z,yaw", lambda i: (17 * 10**11 + 100 * i, 1e3 + i / 4, -2.5, 30, 0.5)),
    "ms, told by velocity": table(
        "t,x,y,z,yaw,vx,vy,vz", lambda i: (100 * i, 1e3 + i / 4, -2.5, 30, 0.5, 2.5, 0, 0)
    ),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_table_reads_like_a_clean_one(tmp_path, name):
    recording = read_recording(save(tmp_path, ORDINARY[name]))
    (found,) = recording.target_paths()
    expected = [[1000 + i / 4, -2.5, 30, 2.5, 0, 0, 0.5, 0] for i in range(31)]
    np.testing.assert_allclose(found.states.to_array(), expected, atol=1e-4)
    assert not recording.logs[0].warnings and not recording.logs[0].dropped


REFUSED = {
    "time unit.*time_unit=ms": table("t,x,y,z", lambda i: (100 * i, i, 0, 0)),
    "steps by 1;": table("t,x,y,z", lambda i: (i, i, 0, 0)),
    "backwards at line 12": table("t,x,y,z", lambda i: (i % 10 / 10, i, 0, 0)),
    "yaw_deg": table("t,x,y,z,yaw", lambda i: (i / 10, i, 0, 0, 90)),
    "furlongs.* is unknown": CLEAN.replace(",x,", ",x (furlongs),"),
    "both give x": CLEAN.replace("yaw", "X"),
    "no values for z": CLEAN.replace(",z,", ",depth,"),
    "no time column": CLEAN.replace("time", "row"),
    "no whole row": "time,x,y,z\n",
    "line 2 has 'far' under 'z'": CLEAN.replace(",30,", ",far,"),
    "line 2 has 9 cells": CLEAN.replace(".", ","),
    "decimals or thousands": "t_s;x;y;z\n0;1,250;0;0\n1;1,500;0;0\n",
    "same stamp": table("t,x,y,z", lambda i: (i // 2 / 10, i % 2, 0, 0)),
    "no heading": table("t,x,y,z,target_x,target_y,target_z", lambda i: (i / 10, 0, 0, 0, 5, 0, 0)),
    "only 0 of the 31": table("#", lambda i: (i / 10, i, 0, 0, 0, 0, 0, 0)).replace(",", " "),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_doubtful_table_is_refused(tmp_path, cause):
    with pytest.raises(NarcpError, match=rf"flight\.csv: .*{cause}"):
        read_recording(save(tmp_path, REFUSED[cause]))


def test_time_unit_and_frame_options(tmp_path):
    path = save(tmp_path, table("t,x,y,z,yaw", lambda i: (100 * i, i / 10, 2, -30, 0)))
    last = target_path(f"{path},time_unit=ms,frame=ned").states.to_array()[-1]
    np.testing.assert_allclose(last, [2, 3, 30, 0, 1, 0, np.pi / 2, 0], atol=1e-9)


def test_compass_columns_are_not_swapped_by_the_frame_option(tmp_path):
    path = save(tmp_path, table("t,north,east,z", lambda i: (i / 10, i / 10, 2, 30)))
    np.testing.assert_allclose(target_path(path).states.position[-1], [2, 3, 30])
    with pytest.raises(NarcpError, match="frame=ned does not fit the column 'east'"):
        read_recording(f"{path},frame=ned")


def test_fixes_become_metres(tmp_path):
    path = save(tmp_path, table("t,lat,lon,alt", lambda i: (i / 10, 47 + i * 1e-4 / 30, 8, 400)))
    np.testing.assert_allclose(target_path(path).states.position[-1], [0, 11.118, 0], atol=1e-3)


def test_invalid_rows_are_dropped_and_counted(tmp_path):
    text = CLEAN.replace("1001.0", "nan").replace("1002.0", "").replace("1003.0", "oops")
    text = text.replace("\n2.0,", "\n#DIV/0!,")
    recording = read_recording(save(tmp_path, text))
    assert recording.logs[0].dropped == {"the vehicle: invalid": 2, "unreadable rows": 2}
    assert "line 14 has 'oops'" in recording.logs[0].warnings[0]
    assert len(recording.own) == 1


@pytest.mark.parametrize("write", [files.write_csv, files.write_tum])
def test_gaps_and_unannounced_resets_split(tmp_path, write):
    t = T[(T <= 3) | (T >= 4)]
    rows = pursuer(t)
    rows[t > 7, 0] += 2.0
    recording = read_recording(write(tmp_path / "a", t, rows))
    assert [round(s.end_s - s.start_s, 2) for s in recording.own] == [3, 3, 2.95]
    for path in recording.target_paths():
        np.testing.assert_allclose(np.linalg.norm(path.states.velocity, axis=1), 2, atol=0.01)


def test_heading_reset_splits_a_pursuit(tmp_path):
    rows = pursuer(T)
    rows[T > 5, 6] -= 1.5
    episodes = read_recording(files.write_csv(tmp_path / "a", T, rows, target(T))).episodes
    assert [len(episode.seen) for episode in episodes] == [51, 50]


def test_velocities_in_the_wrong_frame_are_replaced(tmp_path, caplog):
    rows = pursuer(T)
    rows[:, 3:6] = (2, 0, 0)
    found = target_path(files.write_csv(tmp_path / "a", T, rows))
    np.testing.assert_allclose(found.states.velocity, pursuer(found.time_s)[:, 3:6], atol=0.02)
    assert "disagree with its positions" in caplog.text


def test_streams_of_any_rate_are_aligned(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(10):
        a, b = (rng.uniform(0, 1) + np.cumsum(rng.uniform(0.03, 0.1, 150)) for _ in range(2))
        own = files.write_csv(tmp_path / "own", a, pursuer(a))
        other = files.write_csv(tmp_path / "target", b, target(b))
        (episode,) = read_recording(f"{own},target={other}").episodes
        assert episode.time_s[0] == pytest.approx(max(a[0], b[0]), abs=1e-5)
        np.testing.assert_allclose(np.diff(episode.time_s), 0.1)
        for states, truth in ((episode.seen.own, pursuer), (episode.seen.target, target)):
            np.testing.assert_allclose(states.position, truth(episode.time_s)[:, :3], atol=1e-3)


def test_standoff_from_column_option_or_range(tmp_path, caplog):
    header = "t,x,y,z,yaw,target_x,target_y,target_z"
    path = save(
        tmp_path, table(header + ",standoff", lambda i: (i / 10, *[0] * 4, 3, 4, 0, 6 + i / 20))
    )
    seen = read_recording(path).episodes[0].seen
    np.testing.assert_allclose([seen.errors[10, 2], seen.standoff_rate_mps[10]], [-1.5, 0.5])
    assert read_recording(f"{path},standoff=2").episodes[0].seen.errors[10, 2] == 3
    path = save(tmp_path, table(header, lambda i: (i / 10, *[0] * 4, 3, 4, 0)))
    assert read_recording(path).episodes[0].seen.standoff_m[0] == 5
    assert "median range of 5.00 m" in caplog.text
