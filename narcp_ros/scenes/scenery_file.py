"""The part of a scene file that says what stands in the world, and what the drone sees it with."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from narcp_ros.core.state import Vector
from narcp_ros.scenes.sections import Metres, Number, Point, Seconds, Section, folded
from narcp_ros.sim.scenery import makers
from narcp_ros.sim.scenery.landscape import Landscape
from narcp_ros.sim.scenery.sensors import SENSORS, Lidar, Rangefinder, RangeSensor
from narcp_ros.sim.scenery.terrain import Terrain
from narcp_ros.support.errors import NarcpError
from narcp_ros.support.schema import refuse_flag

MAX_TREES = 3000
MAX_LISTED = 500  # of each kind of thing
MAX_RAYS = 100_000

Spot = tuple[Metres, Metres]
Size = Annotated[Number, Field(ge=0.01, le=1000)]
Crown = Annotated[Number, Field(ge=0, le=50)]
Share = Annotated[Number, Field(ge=0, le=1)]
Whole = Annotated[int, BeforeValidator(refuse_flag)]
Count = Annotated[Whole, Field(ge=1, le=MAX_RAYS)]


class _Hill(Section):
    at: Spot
    radius: Size
    height: Size

    @model_validator(mode="after")
    def _check(self) -> "_Hill":
        if self.height > self.radius:
            raise ValueError("a hill's height may be at most its radius")
        return self


class _Terrain(Section):
    profile: list[Spot] = Field(default=[(0.0, 0.0)], min_length=1, max_length=32)
    heading_deg: Number = 0.0
    hills: list[_Hill] = Field(default=[], max_length=32)

    @model_validator(mode="after")
    def _check(self) -> "_Terrain":
        if any(later[0] < earlier[0] + 0.01 for earlier, later in pairwise(self.profile)):
            raise ValueError("each point of the profile must lie further along than the last")
        return self

    def build(self) -> Terrain:
        hills = tuple((*hill.at, hill.radius, hill.height) for hill in self.hills)
        return Terrain(tuple(self.profile), math.radians(self.heading_deg), hills)


class _Crowned(Section):
    height: Size = 14.0
    crown: Crown = 2.0

    @model_validator(mode="after")
    def _check_crown(self) -> "_Crowned":
        if 2 * self.crown > self.height:
            raise ValueError(f"a crown of radius {self.crown:g} needs a height of twice that")
        return self


class _Tree(_Crowned):
    at: Spot
    trunk: Size = 0.25


class _Wood(_Crowned):
    corners: tuple[Spot, Spot]
    spacing: Annotated[Size, Field(ge=1)] = 5.0
    seed: Annotated[Whole, Field(ge=0)] = 0

    @property
    def trees(self) -> int:
        sides_m = (abs(a - b) for a, b in zip(*self.corners, strict=True))
        return math.prod(max(round(side_m / self.spacing), 1) for side_m in sides_m)


class _Building(Section):
    at: Spot
    size: tuple[Size, Size, Size]
    heading_deg: Number = 0.0


class _Wall(Section):
    ends: tuple[Spot, Spot]
    height: Size
    thickness: Size = 0.4


class _Ball(Section):
    at: Point
    radius: Size


class _Sensor(Section):
    kind: Annotated[Literal["lidar", "depth", "scan", "rangefinder"], BeforeValidator(folded)]
    range_m: Annotated[Number, Field(ge=2, le=200)] | None = Field(None, alias="range")
    view_deg: tuple[Number, Number] | None = Field(None, alias="view")
    rays: tuple[Count, Count] | None = None
    rate_hz: Annotated[Number, Field(ge=1, le=50)] | None = None
    delay_s: Annotated[Number, Field(ge=0, le=2)] | None = Field(None, alias="delay")
    noise_m: Annotated[Number, Field(ge=0, le=1)] | None = Field(None, alias="noise")
    dropouts: Share | None = None
    strays: Share | None = None
    lost: Share | None = None
    silent_s: tuple[Seconds, Seconds] | None = Field(None, alias="silent")

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: object) -> object:
        return {"kind": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> "_Sensor":
        widest_deg = {"lidar": (360, 180), "depth": (150, 150), "scan": (360, 0)}.get(self.kind)
        if not widest_deg and (self.view_deg or self.rays):
            raise ValueError("a rangefinder has one ray, straight down")
        if widest_deg and self.view_deg:
            pairs = zip(self.view_deg, widest_deg, strict=True)
            if not all(min(1, most) <= degrees <= most for degrees, most in pairs):
                raise ValueError(f"the view of a {self.kind} goes up to {list(widest_deg)} degrees")
        if self.rays and math.prod(self.rays) > MAX_RAYS:
            raise ValueError(f"a sensor has at most {MAX_RAYS:,} rays")
        if self.rays and self.kind == "scan" and self.rays[1] > 1:
            raise ValueError("a scan has one row of rays")
        if self.silent_s and self.silent_s[1] <= self.silent_s[0]:
            raise ValueError("its silence ends before it begins")
        return self

    def build(self) -> RangeSensor:
        return SENSORS[self.kind](**self.model_dump(exclude={"kind"}, exclude_none=True))


class Scenery(Section):
    terrain: _Terrain = _Terrain()
    woods: list[_Wood] = Field([], max_length=16)
    trees: list[_Tree] = Field([], max_length=MAX_LISTED)
    buildings: list[_Building] = Field([], max_length=MAX_LISTED)
    walls: list[_Wall] = Field([], max_length=MAX_LISTED)
    balls: list[_Ball] = Field([], max_length=MAX_LISTED)
    sensors: list[_Sensor] | None = None

    @field_validator("sensors", mode="before")
    @classmethod
    def _as_a_list(cls, value: object) -> object:
        if isinstance(value, str):
            return [] if folded(value) == "none" else value.split(",")
        return [value] if isinstance(value, dict) else value

    def landscape(self, start: Vector, paths: Sequence[Sequence[Vector]]) -> Landscape:
        """Woods leave room for the drone's start, and for the targets' paths."""
        if (count := sum(wood.trees for wood in self.woods)) > MAX_TREES:
            raise NarcpError(
                f"the woods would have {count:,} trees; keep to {MAX_TREES:,}, with nearer "
                "corners or a wider spacing."
            )
        ground = self.terrain.build()
        return Landscape(ground).joined(
            *(
                makers.wood(
                    wood.seed,
                    wood.spacing,
                    wood.corners,
                    height_m=wood.height,
                    crown_m=wood.crown,
                    paths=paths,
                    starts=[start],
                    terrain=ground,
                )
                for wood in self.woods
            ),
            *(makers.tree(t.at, t.height, t.trunk, t.crown, ground) for t in self.trees),
            *(
                makers.building(each.at, each.size, math.radians(each.heading_deg), ground)
                for each in self.buildings
            ),
            *(makers.wall(*w.ends, w.height, w.thickness, ground) for w in self.walls),
            *(makers.ball(ball.at, ball.radius) for ball in self.balls),
        )

    def fitted_sensors(self) -> tuple[RangeSensor, ...]:
        """Where there is something to hit, the drone is blind only if the file says so."""
        if self.sensors is None:
            return (
                (Lidar(), Rangefinder()) if self.model_fields_set & {*Scenery.model_fields} else ()
            )
        if len({sensor.kind for sensor in self.sensors}) < len(self.sensors):
            raise NarcpError("sensors has two of one kind, which would share a topic; keep one.")
        return tuple(sensor.build() for sensor in self.sensors)
