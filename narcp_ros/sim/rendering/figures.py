"""People, cycles and vehicles as MuJoCo bodies. Each faces along x, with its feet at z = 0."""

import random
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from narcp_ros.sim.scenery.bodies import BALL_M, SIZES_M

PAINTS = {
    "red": (0.8, 0.08, 0.08),
    "orange": (0.95, 0.48, 0.05),
    "yellow": (0.92, 0.85, 0.1),
    "green": (0.08, 0.62, 0.28),
    "blue": (0.1, 0.25, 0.8),
    "purple": (0.5, 0.15, 0.7),
    "pink": (0.98, 0.5, 0.72),
    "brown": (0.42, 0.25, 0.12),
    "black": (0.06, 0.06, 0.07),
    "grey": (0.48, 0.48, 0.5),
    "white": (0.98, 0.98, 0.98),
}
TROUSERS = ((0.12, 0.18, 0.38), (0.08, 0.08, 0.09), (0.35, 0.35, 0.37), (0.4, 0.3, 0.18))
SKINS = ((0.9, 0.7, 0.58), (0.72, 0.52, 0.38), (0.42, 0.28, 0.2))
DARK, GLASS, METAL = (0.05, 0.05, 0.05), (0.12, 0.16, 0.2), (0.7, 0.7, 0.72)
LIMBS = ("left leg", "right leg", "right arm", "left arm")  # which swing in turn

Numbers = Sequence[float]


def numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.4g}" if abs(value) < 10 else f"{value:.2f}" for value in values)


def geom(kind: str, colour: Numbers, **values: Numbers) -> str:
    attributes = " ".join(f'{key}="{numbers(each)}"' for key, each in values.items())
    return f'<geom type="{kind}" rgba="{numbers(colour)} 1" {attributes}/>'


def _rod(colour: Numbers, radius_m: float, *points: Numbers) -> str:
    ends = pairwise(points)
    return "".join(geom("capsule", colour, size=[radius_m], fromto=[*a, *b]) for a, b in ends)


def _wheel(x: float, y: float, radius_m: float, half_width_m: float) -> str:
    def disc(colour: Numbers, share: float, half_m: float) -> str:
        ends = [x, y - half_m, radius_m, x, y + half_m, radius_m]
        return geom("cylinder", colour, size=[share * radius_m], fromto=ends)

    return disc(DARK, 1.0, half_width_m) + disc(METAL, 0.6, half_width_m + 0.01)


class Figure:
    """Attributes:
    body: What is inside its <body>.
    meshes: For the model's <asset>.
    walks: Whether it has a hinge for each of LIMBS.
    """

    def __init__(self, name: str, attributes: Mapping[str, str]) -> None:
        """What the scene does not say, such as a person's height, is drawn from the name."""
        kind, draw = attributes.get("kind", ""), random.Random(name)
        self._paint = PAINTS.get(
            attributes.get("colour", "").replace("gray", "grey"), PAINTS["grey"]
        )
        self.trousers, self._skin = draw.choice(TROUSERS), draw.choice(SKINS)
        self._key, self.meshes, self.walks = f"{draw.getrandbits(64):x}", "", kind == "person"
        if kind == "person":
            self.body = self._person(draw.uniform(0.9, 1.08))
        elif kind in ("cyclist", "motorcycle"):
            self.body = self._rider(0.02 if kind == "cyclist" else 0.08)
        elif kind in SIZES_M:
            self.body = self._vehicle(kind, *SIZES_M[kind])
        else:
            self.body = geom("sphere", self._paint, size=[BALL_M])

    def _head(self, x: float, z: float) -> str:
        face = geom("ellipsoid", self._skin, size=(0.1, 0.085, 0.12), pos=(x + 0.01, 0, z))
        return face + geom("ellipsoid", DARK, size=(0.1, 0.092, 0.1), pos=(x - 0.02, 0, z + 0.035))

    def _person(self, scale: float) -> str:
        hip, shoulder = 0.92 * scale, 1.42 * scale
        parts = [
            self._head(0.0, shoulder + 0.2),
            _rod(self._skin, 0.045, (0, 0, shoulder), (0, 0, shoulder + 0.12)),
            _rod(self._paint, 0.075, (0, -0.16, shoulder - 0.03), (0, 0.16, shoulder - 0.03)),
            *(
                _rod(self._paint, 0.115, (0, y, hip + 0.12), (0, y, shoulder - 0.1))
                for y in (-0.07, 0.07)
            ),
            _rod(self.trousers, 0.11, (0, -0.07, hip), (0, 0.07, hip)),
        ]
        leg = _rod(self.trousers, 0.08, (0, 0, 0), (0.03, 0, -hip / 2))
        leg += _rod(self.trousers, 0.06, (0.03, 0, -hip / 2), (-0.02, 0, 0.1 - hip))
        leg += _rod(DARK, 0.048, (-0.03, 0, 0.048 - hip), (0.12, 0, 0.048 - hip))
        arm = _rod(self._paint, 0.052, (0, 0, 0), (-0.02, 0, -0.27))
        arm += _rod(self._skin, 0.038, (-0.02, 0, -0.29), (0.08, 0, -0.58))
        joints = (
            (0.1, hip, leg),
            (-0.1, hip, leg),
            (-0.24, shoulder - 0.04, arm),
            (0.24, shoulder - 0.04, arm),
        )
        parts += [
            f'<body pos="0 {y} {z}"><joint axis="0 1 0"/>{limb}</body>' for y, z, limb in joints
        ]
        return "".join(parts)

    def _rider(self, half_tyre_m: float) -> str:
        seat, neck, crank, bars = (-0.2, 0, 1.0), (0.08, 0, 1.42), (-0.08, 0, 0.3), (0.38, 0, 1.0)
        parts = [self._head(0.15, 1.63), _rod(self._paint, 0.16, (-0.17, 0, 1.1), (0.05, 0, 1.38))]
        parts += [
            _rod(METAL, half_tyre_m + 0.005, (-0.52, 0, 0.34), seat, crank, bars, (0.52, 0, 0.34))
        ]
        for x in (-0.52, 0.52):
            rim = [
                (x + 0.33 * z.real, 0, 0.34 + 0.33 * z.imag)
                for z in (1j ** (k / 3) for k in range(13))
            ]
            parts.append(_rod(DARK, half_tyre_m + 0.005, *rim))
        for y, knee, foot in ((0.13, 0.85, 0.45), (-0.13, 0.65, 0.2)):
            parts.append(
                _rod(self.trousers, 0.07, (seat[0], y, 1.0), (0.12, y, knee), (-0.05, y, foot))
            )
            parts.append(_rod(self._paint, 0.045, (neck[0], 1.5 * y, 1.4), (0.38, 1.9 * y, 1.03)))
        return "".join(parts)

    def _vehicle(self, kind: str, length_m: float, width_m: float, height_m: float) -> str:
        front, side, is_car = length_m / 2, width_m / 2, kind == "car"
        waist = (0.6 if is_car else 0.55) * height_m
        low = [
            (front, 0.3),
            (front, 0.75 * waist),
            (0.5 * front, waist),
            (-0.97 * front, waist),
            (-front, 0.3),
        ]
        ends = (0.5, 0.12, -0.5, -0.85) if is_car else (0.85, 0.7, -0.95, -0.97)
        cabin = [
            (x * front, z) for x, z in zip(ends, (waist, height_m, height_m, waist), strict=True)
        ]
        roof = [(x, z + lift) for x, z in cabin[1:3] for lift in (-0.04, 0.03)]
        parts = [
            self._hull(self._paint, [(x, z, side) for x, z in low]),
            self._hull(GLASS, [(x, z, side * (0.95 if z == waist else 0.78)) for x, z in cabin]),
            self._hull(self._paint, [(x, z, 0.8 * side) for x, z in roof]),
        ]
        if kind in ("van", "truck"):
            half_m = (0.7 * front, side, (height_m - waist) / 2 + 0.03)
            parts.append(
                geom("box", self._paint, size=half_m, pos=(-0.3 * front, 0, waist + half_m[2]))
            )
        for y in (-1, 1):
            for (x, z), (top_x, top_z) in (
                (cabin[0], cabin[1]),
                (cabin[3], cabin[2]),
                ((-0.18 * front, waist), (-0.2 * front, height_m)),
            ):
                parts.append(
                    _rod(
                        self._paint, 0.045, (x, 0.95 * y * side, z), (top_x, 0.78 * y * side, top_z)
                    )
                )
            parts += [
                _wheel(x * front, y * (side - 0.08), 0.14 * height_m + 0.13, 0.11)
                for x in (-0.62, 0.62)
            ]
            for x, colour in ((front, (1.0, 1.0, 0.9)), (-front, (0.6, 0.05, 0.05))):
                parts.append(
                    geom(
                        "box",
                        colour,
                        size=(0.03, 0.18, 0.06),
                        pos=(x, 0.68 * y * side, 0.68 * waist),
                    )
                )
        parts += [
            geom("box", DARK, size=(0.04, 0.9 * side, 0.07), pos=(x, 0, 0.36))
            for x in (-front, front)
        ]
        return "".join(parts)

    def _hull(self, colour: Numbers, profile: Iterable[Numbers]) -> str:
        """The convex solid of (x, z, half the width there)."""
        name = f"{self._key}-{len(self.meshes)}"
        corners = (
            each for x, z, half_m in profile for y in (-half_m, half_m) for each in (x, y, z)
        )
        self.meshes += f'<mesh name="{name}" vertex="{numbers(corners)}"/>'
        return f'<geom type="mesh" mesh="{name}" rgba="{numbers(colour)} 1"/>'
