"""Tracks as receivers, loggers and watches write them, and positions slower than their rows."""

import functools
import operator
import zipfile

import numpy as np
import pytest

from narcp_ros import NarcpError
from narcp_ros.recordings import read_recording

MAY_DAY_S = 1714521600  # 2024-05-01, 00:00 UTC
# At 30 degrees south, 0.04 minutes of arc are 73.90 m northwards, and 64.32 m eastwards.
END_M = (-64.32, -73.90, 0)


def save(tmp_path, lines):
    (tmp_path / "track").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return tmp_path / "track"


def whole(path):
    """The first stamp, the seconds and the last position of a log that is one clean stretch."""
    recording = read_recording(path)
    (stretch,) = recording.own
    assert not recording.logs[0].warnings
    end = stretch.at(np.array([stretch.end_s])).position[0]
    return stretch.start_s, stretch.end_s - stretch.start_s, end


def clock(second, form="{:02}:{:02}:{:02}"):
    return form.format(second // 3600 % 24, second // 60 % 60, second % 60)


PLACES = {
    "lat,lon": lambda m: f"{-30 - m / 60},{-70 - m / 60}",
    "Latitude,Longitude": lambda m: f"{30 + m / 60:.7f} S,{70 + m / 60:.7f}° W",
    "LATITUDE N/S,LONGITUDE E/W": lambda m: f"{30 + m / 60:.7f}S,0{70 + m / 60:.7f}W",
    "Lat,Long": lambda m: f"S30 {m:06.3f},w70 {m:06.3f}",
    "lat,lng": lambda m: f'"30°00\'{60 * m:05.2f}""S",-70°00\u2032{60 * m:05.2f}\u2033',
    "Latitude,N/S,Longitude,E/W": lambda m: f"{30 + m / 60},S,{-70 - m / 60},W",
    "lat,lat_ns,lon,hemisphere": lambda m: f"{30 + m / 60},South,{70 + m / 60},w",
}


@pytest.mark.parametrize("header", PLACES)
def test_a_hemispheres_letter_gives_the_sign(tmp_path, header):
    rows = [f"{i},{PLACES[header](0.002 * i)},12.5 M" for i in range(21)]
    _, seconds, end = whole(save(tmp_path, [f"time_s,{header},Height (m)", *rows]))
    assert seconds == 20
    np.testing.assert_allclose(end, END_M, atol=0.02)


def test_a_longitudes_letter_on_a_latitude_is_refused(tmp_path):
    with pytest.raises(NarcpError, match=r"'8\.1E' under 'lat'"):
        read_recording(save(tmp_path, ["time_s,lat,lon,alt", "0,8.1E,47.1N,0", "1,8.1E,47.1N,0"]))


STAMPS = {  # each runs over midnight; the first stamp, and what is written
    "Date,Time": (MAY_DAY_S + 86390, lambda s: f"2024/05/0{1 + s // 86400},{clock(s)}"),
    "UTC DATE,UTC TIME": (MAY_DAY_S + 86390, lambda s: f"2024-5-{1 + s // 86400},{clock(s)}.0"),
    "date": (MAY_DAY_S + 84590, lambda s: f"2024-05-0{1 + s // 86400} {clock(s)}+00:30"),
    "DATE,TIME": (86390, lambda s: f"24050{1 + s // 86400},{clock(s, '{:02}{:02}{:02}')}"),
    "timestamp": (86390, lambda s: f"0{1 + s // 86400}/05/2024 {clock(s)}"),
    "time": (86390, lambda s: f"{clock(s - 43200)} {'PM' if s < 86400 else 'AM'}"),
}


@pytest.mark.parametrize("header", STAMPS)
def test_dates_and_times_of_day(tmp_path, header):
    start_s, stamp = STAMPS[header]
    rows = [f"{stamp(86390 + i)},{PLACES['lat,lon'](0.002 * i)},0" for i in range(21)]
    assert whole(save(tmp_path, [f"{header},lat,lon,ele", *rows]))[:2] == (start_s, 20)


def test_a_logger_may_write_a_fix_every_few_seconds(tmp_path):
    rows = [f"{clock(i)},{PLACES['lat,lon'](0.002 * i)},0" for i in range(0, 21, 5)]
    assert whole(save(tmp_path, ["time,lat,lon,alt", *rows]))[1] == 20


@pytest.mark.parametrize("label", ["format: ", "Columns are:  ", ""])
def test_a_comment_names_more_columns_than_tum_has(tmp_path, label):
    rows = [f"{17e8 + i / 5:.1f} {i / 5} 0 5 0 0 0 1 9 9 9" for i in range(26)]
    path = save(tmp_path, [f"# {label}timestamp tx ty tz qx qy qz qw sx sy sz", *rows])
    np.testing.assert_allclose(whole(path)[2], (5, 0, 5))


def sentence(body):
    return f"${body}*{functools.reduce(operator.xor, body.encode()):02X}"


def nmea(kinds, valid=lambda i: True):
    """20 s over midnight, while it climbs 0.5 m a second."""
    lines = []
    for i in range(21):
        at, minutes = clock(86390 + i, "{:02}{:02}{:02}.00"), f"{0.002 * i:07.4f}"
        fix = f"{at},30{minutes},S,070{minutes},W"
        bodies = {
            "GGA": f"GNGGA,{fix},{int(valid(i))},08,0.9,{100 + i / 2},M,30.0,M,,",
            "GSV": "GPGSV,1,1,01,07,79,048,42",
            "RMC": f"GPRMC,{fix.replace(',', ',A,', 1)},9.5,221.0,0{1 + (i >= 10)}0524,,,A,V",
        }
        lines += [sentence(bodies[kind]) for kind in kinds]
    return lines


@pytest.mark.parametrize(
    ("kinds", "start_s", "up_m"),
    [
        (("GGA", "GSV", "RMC"), MAY_DAY_S + 86390, 10),
        (("RMC", "GGA"), MAY_DAY_S + 86390, 10),
        (("GGA",), 86390, 10),
        (("RMC",), MAY_DAY_S + 86390, 0),
    ],
)
def test_nmea(tmp_path, kinds, start_s, up_m):
    found = whole(save(tmp_path, nmea(kinds)))
    assert found[:2] == (start_s, 20)
    np.testing.assert_allclose(found[2], np.add(END_M, (0, 0, up_m)), atol=0.02)


def test_nmea_drops_what_is_damaged_cut_or_no_fix(tmp_path):
    lines = [f"NMEA,{line},17" for line in nmea(["GGA"], valid=lambda i: i != 3)]
    lines[7], lines[-1] = lines[7].replace(",30", ",31", 1), lines[-1][:-22]
    recording = read_recording(save(tmp_path, lines))
    assert recording.logs[0].dropped == {"sentences without a fix": 1, "damaged sentences": 2}
    assert [stretch.end_s - stretch.start_s for stretch in recording.own] == [19]
    with pytest.raises(NarcpError, match="no valid fix"):
        read_recording(save(tmp_path, nmea(["GGA"], valid=lambda i: False)))


OTHER_FORMATS = {
    "FIT.*-i garmin_fit": b"\x0e\x10\x43\x08\x00\x01\x00\x00.FIT\x00\x00",
    "TCX.*-i gtrnctr": b'<?xml version="1.0"?>\n<TrainingCenterDatabase xmlns="">',
    "KML.*-i kml": b'<?xml version="1.0"?>\n<kml xmlns="">',
    "SRT.*dji-embed": b"\xef\xbb\xbf1\r\n00:00:00,000 --> 00:00:00,033\r\n[latitude: 47.1]",
    "KMZ.*unzip": None,
}


@pytest.mark.parametrize("advice", OTHER_FORMATS)
def test_another_format_is_named_with_the_command_that_converts_it(tmp_path, advice):
    with zipfile.ZipFile(path := tmp_path / "my ride", "w") as archive:
        archive.writestr("doc.kml", "<kml/>")
    path.write_bytes(OTHER_FORMATS[advice] or path.read_bytes())
    with pytest.raises(NarcpError, match=rf"{advice}.* '\S+my ride' .*track\.gpx"):
        read_recording(path)


def test_a_cameras_gpx_has_many_points_in_each_whole_second(tmp_path):
    point = '<trkpt lat="{}" lon="8"><time>2024-05-01T{}Z</time></trkpt>'
    points = [point.format(47 + i * 1e-5, clock(i // 10)) for i in range(7, 65)]
    path = save(tmp_path, ["<gpx><trk><trkseg>", *points, "</trkseg></trk></gpx>"])
    start_s, seconds, end = whole(path)
    assert (start_s, seconds) == (MAY_DAY_S + 1, 5)
    np.testing.assert_allclose(end, (0, 5 * 11.117, 0), atol=0.01)


def held(time_s, hz):
    return np.floor(time_s * hz + 1e-9) / hz


def table(tmp_path, header, *columns):
    rows = np.column_stack(np.broadcast_arrays(*columns))
    return save(tmp_path, [header, *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize("hz", [1, 4, 9])
@pytest.mark.parametrize("columns", ["t,x,y,z,yaw", "t,x,y,z,yaw,vx,vy,vz"])
def test_positions_slower_than_their_rows_are_one_flight(tmp_path, hz, columns):
    t = np.arange(121) / 20
    values = (t, 25 * held(t, hz), 5, 40 + 3 * held(t, 2), np.sin(9 * t) / 9, 25, 0, 3)
    (stretch,) = read_recording(table(tmp_path, columns, *values[: columns.count(",") + 1])).own
    states = stretch.at(t)
    assert (stretch.start_s, stretch.end_s) == (0, 6)
    # A position is first seen up to one row late.
    np.testing.assert_allclose(states.position[:, 0], 25 * t, atol=1.25 if hz == 9 else 1e-6)
    np.testing.assert_allclose(states.position[:, 2], 40 + 3 * t)
    np.testing.assert_allclose(states.yaw, np.sin(9 * t) / 9, atol=1e-9)


def test_held_fixes_are_one_flight_while_the_altitude_changes_in_every_row(tmp_path):
    t = np.arange(101) / 10
    path = table(tmp_path, "t,lat,lon,alt", t, 47 + 1e-4 * held(t, 1), 8, 400 + t)
    (stretch,) = read_recording(path).own
    velocity = stretch.at(t).velocity
    np.testing.assert_allclose(velocity, np.tile([0, 11.118, 1], (101, 1)), atol=0.01)


def test_a_reset_among_held_positions_still_splits_and_is_not_smeared(tmp_path):
    t = np.arange(161) / 20
    x = 10 * held(t, 4) + 30 * (t >= 4)
    before, after = read_recording(table(tmp_path, "t,x,y,z", t, x, 0, 9)).own
    assert (before.end_s, after.start_s) == (3.75, 4)
    np.testing.assert_allclose(before.at(t[:76]).velocity[:, 0], 10)


def test_a_vehicle_that_stops_stands_still(tmp_path):
    t = np.arange(161) / 20
    x = 2 * np.minimum(held(t, 4), 3) + 2 * np.maximum(held(t, 4) - 6, 0)
    (stretch,) = read_recording(table(tmp_path, "t,x,y,z", t, x, 0, 9)).own
    assert set(stretch.at(t[60:121]).position[:, 0]) == {6}
