"""The camera's messages, to plain data and back."""

import array
from types import ModuleType
from typing import Any

from geometry_msgs.msg import Point, Vector3
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from narcp_ros.bridges.ros_messages import stamp_at, stamp_seconds
from narcp_ros.core.sight import CameraView, Sighting, Sightings

TRACKS_TOPIC = "narcp/tracks"
ATTRIBUTES = ("kind", "colour", "colour_perhaps", "lower_colour", "lower_colour_perhaps")


def tracks_message(messages: ModuleType, report: Sightings) -> Any:
    top_rad, bottom_rad, range_m = map(float, report.view or (0, 0, 0))
    tracks = [
        messages.SeenTrack(
            name=thing.name,
            **thing.attributes,
            seen=stamp_at(thing.seen_s),
            position=Point(**dict(zip("xyz", thing.position, strict=True))),
            velocity=Vector3(**dict(zip("xyz", thing.velocity, strict=True))),
            uncertainty_m=thing.uncertainty_m,
            reach_m=thing.reach_m,
            lost=bool(thing.lost),
        )
        for thing in report.things
    ]
    return messages.SeenTracks(
        header=Header(stamp=stamp_at(report.stamp_s), frame_id=report.frame),
        tracks=tracks,
        fault=report.fault,
        run=report.run,
        view_top_rad=top_rad,
        view_bottom_rad=bottom_rad,
        view_range_m=range_m,
    )


def sightings_in(message: Any) -> Sightings:
    things = tuple(
        Sighting(
            track.name,
            {key: words for key in ATTRIBUTES if (words := getattr(track, key))},
            stamp_seconds(track.seen),
            (track.position.x, track.position.y, track.position.z),
            (track.velocity.x, track.velocity.y, track.velocity.z),
            track.uncertainty_m,
            track.reach_m,
            track.lost,
        )
        for track in message.tracks
    )
    view = CameraView(message.view_top_rad, message.view_bottom_rad, message.view_range_m)
    known = view if view.range_m > 0 and view.top_rad < view.bottom_rad else None
    header = message.header
    return Sightings(
        stamp_seconds(header.stamp), header.frame_id, things, known, message.fault, message.run
    )


def image_message(header: Header, picture: Any) -> Image:
    rows, columns, _ = picture.shape
    image = Image(header=header, height=rows, width=columns, encoding="bgr8", step=3 * columns)
    image.data = array.array("B", picture.tobytes())
    return image
