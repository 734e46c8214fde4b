"""Keep-out zones from GeoJSON, or from the geofence of a QGroundControl plan."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from narcp_ros.core.geodesy import geodetic_to_enu
from narcp_ros.core.state import Floats, Vector
from narcp_ros.core.zones import Zone
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.text import decode_text

MAX_BYTES, MAX_ZONES, MAX_CORNERS = 5_000_000, 500, 50_000
MAX_RADIUS_M = 1e5
REACH_M = 50_000.0  # from the origin; what lies beyond is left out
DEGREE_M = 111_000.0
STRAIGHT_DEG = 0.005  # a longer edge is split, because parallels are curved on the ground
FEW_CORNERS, MOST_KEPT, ROUNDING_M = 32, 200, 0.1  # more are rounded off, to the safe side
SHAPING = {  # the keys that make a zone; exports often have others twice, as Name and name
    *("type", "features", "geometry", "geometries", "coordinates", "properties", "radius"),
    *("geofence", "polygons", "polygon", "circles", "circle", "center", "inclusion"),
}
WGS84 = ("crs84", "4326", "4979")


@dataclass(frozen=True)
class EarthZone:
    """At every height. `shape` is a polygon or a circle's centre, in longitude and latitude."""

    name: str
    shape: Any
    radius_m: float = 0.0
    inverted: bool = False


def read_zones(path: Path | str) -> list[EarthZone]:
    """The kind of file is told from what it holds."""
    try:
        with open(Path(path).expanduser(), "rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise NarcpError(f"Cannot read {path}: {error.strerror}; check the path.") from None
    if len(raw) > MAX_BYTES:
        raise NarcpError(f"{path} is over 5 MB; export only the zones near the flight.")
    try:
        data = json.loads(decode_text(raw).replace("\u00a0", " "), object_pairs_hook=_keyed)
        is_plan = isinstance(data, dict) and ("geofence" in data or "filetype" in data)
        zones = list(_of_plan(data) if is_plan else _of_geojson(data, "1"))
    except json.JSONDecodeError as error:
        raise NarcpError(
            f"{path}, line {error.lineno} is not valid JSON ({error.msg}); save it as GeoJSON, "
            "or as a QGroundControl plan."
        ) from None
    except NarcpError as error:
        raise NarcpError(f"{path}: {error}") from None
    except (TypeError, ValueError, KeyError, AttributeError, RecursionError, OverflowError):
        raise NarcpError(
            f"{path} is neither GeoJSON nor a QGroundControl plan; export it again."
        ) from None
    if not zones:
        raise NarcpError(f"{path} holds no zone; draw a polygon or a circle, or unset keep_out.")
    corners = shapely.get_num_coordinates([zone.shape for zone in zones]).sum()
    if len(zones) > MAX_ZONES or corners > MAX_CORNERS:
        raise NarcpError(
            f"{path} has {len(zones)} zones with {corners:,} corners, and the most are "
            f"{MAX_ZONES} and {MAX_CORNERS:,}; export only those near the flight."
        )
    return zones


def place_zones(zones: list[EarthZone], origin: Vector) -> tuple[Zone, ...]:
    """East and north of `origin`, which is a latitude, a longitude and an altitude."""
    latitude, longitude, _ = origin
    north_deg = REACH_M / DEGREE_M
    east_deg = north_deg / max(math.cos(math.radians(latitude)), 0.01)
    near = shapely.box(
        longitude - east_deg, latitude - north_deg, longitude + east_deg, latitude + north_deg
    )

    def on_the_ground(degrees: Floats) -> Floats:
        fixes = np.column_stack([degrees[:, ::-1], np.full(len(degrees), origin[2])])
        return geodetic_to_enu(fixes, origin)[:, :2]

    placed = []
    for zone in zones:
        # The date line may lie between the two.
        turns = round((longitude - zone.shape.centroid.x) / 360) * (zone.shape.length < 360)
        shape = translate(zone.shape, 360 * turns)
        if zone.radius_m:
            if zone.inverted or near.distance(shape) < 5 * zone.radius_m / DEGREE_M:
                centre = on_the_ground(shapely.get_coordinates(shape))
                placed.append(Zone(centre, zone.radius_m, inverted=zone.inverted, name=zone.name))
            continue
        for part in [shape] if zone.inverted else _without_holes(shape & near):
            outline = shapely.transform(shapely.segmentize(part, STRAIGHT_DEG), on_the_ground)
            placed.append(_rounded(outline, zone))
    if not placed:
        raise NarcpError(
            f"No zone of keep_out is within {REACH_M / 1e3:g} km of the drone; check the file. "
            "GeoJSON gives the longitude first."
        )
    return tuple(placed)


def _keyed(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keyed: dict[str, Any] = {}
    for written, value in pairs:
        key = written.strip().lower()
        if key in keyed and key in SHAPING and keyed[key] != value:
            raise NarcpError(f"{key} is given twice; remove one.")
        keyed[key] = value
    return keyed


def _of_plan(data: dict[str, Any]) -> Iterator[EarthZone]:
    fence = data.get("geofence") or {}
    if fence.get("polygon"):  # the first version had one, to stay inside
        yield _polygon("fence", [fence["polygon"]], latitude_first=True, inverted=True)
    for number, each in enumerate(fence.get("polygons") or (), 1):
        name = f"polygon {number}"
        yield _polygon(name, [each["polygon"]], True, _inclusion(name, each))
    for number, each in enumerate(fence.get("circles") or (), 1):
        name, circle = f"circle {number}", each["circle"]
        centre = _degrees(name, [circle["center"]], latitude_first=True)
        yield _circle(name, centre[0], circle["radius"], _inclusion(name, each))


def _inclusion(name: str, zone: dict[str, Any]) -> bool:
    if not isinstance(inclusion := zone.get("inclusion"), bool):
        raise NarcpError(f"the zone {name} needs inclusion to be true or false; set it.")
    return inclusion


def _of_geojson(data: Any, name: str, radius: Any = None) -> Iterator[EarthZone]:
    kind = data["type"].strip().lower()
    if (crs := data.get("crs")) and not any(known in str(crs).lower() for known in WGS84):
        raise NarcpError("its crs is not longitude and latitude; export it as WGS 84.")
    if kind == "featurecollection":
        for number, feature in enumerate(data["features"], 1):
            yield from _of_geojson(feature, str(number))
    elif kind == "feature":
        about = data.get("properties") or {}
        name = repr(str(about["name"])[:60]) if about.get("name") else name
        if data["geometry"] is not None:
            yield from _of_geojson(data["geometry"], name, about.get("radius"))
    elif kind == "geometrycollection":
        for geometry in data["geometries"]:
            yield from _of_geojson(geometry, name, radius)
    elif kind in ("polygon", "multipolygon"):
        for rings in [data["coordinates"]] if kind == "polygon" else data["coordinates"]:
            yield _polygon(name, rings)
    elif kind == "linestring" and data["coordinates"][:1] == data["coordinates"][-1:]:
        yield _polygon(name, [data["coordinates"]])
    elif kind == "point" and (radius := (data.get("extent") or {}).get("radius", radius)):
        yield _circle(name, _degrees(name, [data["coordinates"]])[0], radius)
    else:
        raise NarcpError(
            f"the zone {name} is a {data['type']!s:.40}, which covers no area; make it a polygon, "
            "or a point with a radius in metres, or remove it."
        )


def _degrees(name: str, positions: Any, latitude_first: bool = False) -> Floats:
    """As longitude and latitude."""
    if any(isinstance(number, bool) for position in positions for number in position):
        raise TypeError
    try:
        degrees = np.array([list(position)[:2] for position in positions], dtype=float)
    except ValueError:
        raise NarcpError(
            f"the zone {name} has a point that is no pair of numbers; correct it."
        ) from None
    if degrees.ndim != 2 or degrees.shape[1] != 2 or isinstance(positions[0], str):
        raise TypeError
    degrees = degrees[:, ::-1] if latitude_first else degrees
    if not (fits := (np.abs(degrees) <= (180, 90)).all(axis=1)).all():
        first = "latitude" if latitude_first else "longitude"
        raise NarcpError(
            f"the zone {name} has the point {positions[fits.argmin()]!s:.60}, which is not on "
            f"the Earth; give degrees, with the {first} first."
        )
    return degrees


def _circle(name: str, centre: Floats, radius: Any, inverted: bool = False) -> EarthZone:
    try:
        radius_m = math.nan if isinstance(radius, bool) else float(radius)
    except (TypeError, ValueError):
        radius_m = math.nan
    if not 0 < radius_m <= MAX_RADIUS_M:
        raise NarcpError(
            f"the zone {name} has the radius {radius!r:.40}; give metres, up to {MAX_RADIUS_M:,g}."
        )
    return EarthZone(name, shapely.Point(centre), radius_m, inverted)


def _polygon(
    name: str, rings: Any, latitude_first: bool = False, inverted: bool = False
) -> EarthZone:
    if sum(map(len, rings)) > MAX_CORNERS:
        raise NarcpError(f"the zone {name} has over {MAX_CORNERS:,} corners; simplify it.")
    outline, *holes = (_degrees(name, ring, latitude_first) for ring in rings)
    steps_deg = np.abs(np.diff(outline[:, 0], append=outline[0, 0]))
    if ((steps_deg > 180) & (steps_deg < 360)).any():  # across the date line
        outline, *holes = (
            np.where(ring < (0, -90), ring + 360, ring) for ring in (outline, *holes)
        )
    enough = all(len(np.unique(ring, axis=0)) > 2 for ring in (outline, *holes))
    if not enough or not (shape := shapely.Polygon(outline, holes)).is_valid:
        raise NarcpError(
            f"the zone {name} has under three corners, or its edges cross; draw it again."
        )
    return EarthZone(name, shape, inverted=inverted)


def _without_holes(area: Any) -> Iterator[Any]:
    """Polygons that cover the same."""
    waiting = list(shapely.get_parts(area))
    while waiting:
        if (part := waiting.pop()).area and not part.interiors:
            yield part
        elif part.area:
            x = shapely.Polygon(part.interiors[0]).point_on_surface().x
            for west, east in ((-720, x), (x, 720)):
                waiting += list(shapely.get_parts(part & shapely.box(west, -90, east, 90)))


def _rounded(outline: Any, zone: EarthZone) -> Zone:
    outline, rounding_m = outline.simplify(ROUNDING_M / 10), 0.0
    simple = outline
    while shapely.get_num_coordinates(simple) > (MOST_KEPT if rounding_m else FEW_CORNERS):
        rounding_m = 2 * rounding_m or ROUNDING_M
        simple = outline.simplify(rounding_m)
    if zone.inverted and rounding_m:
        inner = shapely.get_parts(simple.buffer(-rounding_m, join_style="mitre"))
        simple, rounding_m = max(inner, key=lambda part: part.area), 0.0
    corners = shapely.get_coordinates(simple.exterior)[:-1]
    return Zone(corners, rounding_m, inverted=zone.inverted, name=zone.name)
