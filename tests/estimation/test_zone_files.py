"""Keep-out zones, from the file to the odometry's frame."""

import json

import numpy as np
import pytest

from narcp_ros.core.geodesy import enu_to_geodetic
from narcp_ros.estimation.fixes import Anchor, Fix
from narcp_ros.estimation.keep_out import KeepOut
from narcp_ros.estimation.zone_file import place_zones, read_zones
from narcp_ros.support.errors import NarcpError

ORIGIN = (47.4, 8.5, 400.0)
SQUARE = [(10, -5), (30, -5), (30, 5), (10, 5)]


def degrees(corners, origin=ORIGIN):
    """Latitude first, as in a plan."""
    return enu_to_geodetic([(x, y, 0) for x, y in corners], origin)[:, :2].tolist()


def ring(corners, origin=ORIGIN):
    return [point[::-1] for point in degrees([*corners, corners[0]], origin)]


def feature(kind, coordinates, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


@pytest.fixture
def saved(tmp_path):
    def save(data, encoding="utf-8"):
        text = data if isinstance(data, str) else json.dumps(data, indent=1)
        (tmp_path / "zones").write_text(text, encoding=encoding)
        return tmp_path / "zones"

    return save


def distances_m(path, points, origin=ORIGIN):
    points = np.array([(x, y, 50.0) for x, y in points])
    zones = place_zones(read_zones(path), origin)
    return np.min([zone.distance_m(points) for zone in zones], axis=0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_geojson_gives_polygons_and_circles(saved, encoding):
    features = [
        feature("Polygon", [ring(SQUARE)], name="Schulhöf", Name="school"),
        feature("Point", ring([(0, 40)])[0], radius=8),
        feature("LineString", ring([(-30, 0), (-20, 0), (-20, 9)])),
        {"type": "Feature", "properties": None, "geometry": None},
    ]
    path = saved({"type": "FeatureCollection", "features": features}, encoding)
    found_m = distances_m(path, [(0, 0), (20, 0), (0, 30), (-17, 1)])
    np.testing.assert_allclose(found_m, [10, -5, 2, 3], atol=0.02)


def test_a_plan_has_zones_to_keep_out_of_and_to_stay_in(saved):
    fence = {
        "polygons": [{"inclusion": False, "polygon": degrees(SQUARE), "version": 1}],
        "circles": [{"inclusion": True, "circle": {"center": ORIGIN[:2], "radius": 60}}],
    }
    path = saved({"fileType": "Plan", "geoFence": fence, "mission": {"items": []}})
    found_m = distances_m(path, [(0, 0), (20, 0), (-55, 0), (0, 70)])
    np.testing.assert_allclose(found_m, [10, -5, 5, -10], atol=0.02)


def test_a_hole_in_the_whole_world_is_a_place_to_fly(saved):
    world = [[-180, -90], [180, -90], [180, 90], [-180, 90], [-180, -90]]
    found_m = distances_m(saved(feature("Polygon", [world, ring(SQUARE)])), [(14, 1), (40, 0)])
    assert found_m[0] == pytest.approx(3.9, abs=0.12) and found_m[1] < -9


def test_a_zone_may_lie_across_the_date_line(saved):
    origin = (-16.8, 179.9998, 0.0)
    path = saved(feature("Polygon", [ring(SQUARE, origin)]))
    np.testing.assert_allclose(distances_m(path, [(0, 0), (33, 0)], origin), [10, 3], atol=0.02)


@pytest.mark.parametrize("inclusion", [False, True])
def test_a_fine_outline_is_rounded_to_the_safe_side(saved, inclusion):
    turns = np.linspace(0, 2 * np.pi, 5000, endpoint=False)
    outline = (300 + 4 * np.sin(90 * turns)) * np.array([np.cos(turns), np.sin(turns)])
    polygon = {"inclusion": inclusion, "polygon": degrees(outline.T)}
    found_m = distances_m(saved({"geoFence": {"polygons": [polygon]}}), outline.T)
    assert found_m.min() > -10 and found_m.max() < 0.02


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("<kml>", "line 1 is not valid JSON"),
        ("[" * 100_000, "neither GeoJSON nor"),
        (" " * 5_000_001, "over 5 MB"),
        ('{"type": "Polygon", "type": "Point"}', "given twice"),
        ({"fileType": "Plan", "geoFence": {"circles": [], "polygons": []}}, "holds no zone"),
        ({"geoFence": {"polygons": [{"polygon": degrees(SQUARE)}]}}, "true or false"),
        (feature("Point", [8.5, 47.4], name="mast"), "'mast' is a Point"),
        (feature("Point", [8.5, 47.4], radius="wide"), "the radius 'wide'"),
        (feature("Polygon", [[[2.6e6, 1.2e6]] * 4]), "not on the Earth"),
        (feature("Polygon", [[[8.5, float("nan")]] * 4]), "not on the Earth"),
        (feature("Polygon", [ring([(0, 0), (9, 9), (9, 0), (0, 9)])]), "edges cross"),
        ({"type": "Point", "crs": {"properties": {"name": "EPSG:2056"}}}, "WGS 84"),
        ({"type": "MultiPolygon", "coordinates": [[ring(SQUARE)]] * 501}, "501 zones"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_gets_one_line(saved, data, cause):
    with pytest.raises(NarcpError, match=cause) as error:
        read_zones(saved(data))
    assert "\n" not in str(error.value)


def test_zones_wait_for_a_fix_and_then_follow_the_odometry(saved):
    keep_out, here = KeepOut(saved(feature("Polygon", [ring(SQUARE)]))), np.zeros(3)
    assert "publish uav/fix" in keep_out.update(None, here).detail
    assert keep_out.update(Anchor(Fix(ORIGIN, (0, 0)), (2, 0, 0)), here) is None
    zones = keep_out.zones
    assert zones[0].distance_m(here) == pytest.approx(12, abs=0.02)
    keep_out.update(Anchor(Fix(ORIGIN, (0, 0)), (2.1, 0, 0)), here)
    assert keep_out.zones is zones
    keep_out.update(Anchor(Fix(ORIGIN, (0, 0)), (3, 0, 0)), here)
    assert keep_out.zones[0].distance_m(here) == pytest.approx(13, abs=0.02)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (feature("Polygon", [degrees(SQUARE)]), "longitude first"),
        (feature("Point", [8.5, 47.4], radius=500, name="airfield"), "500 m inside"),
    ],
)
def test_it_does_not_fly_by_a_file_that_looks_wrong(saved, data, cause):
    fault = KeepOut(saved(data)).update(Anchor(Fix(ORIGIN, (0, 0)), (0, 0, 0)), np.zeros(3))
    assert cause in fault.detail
