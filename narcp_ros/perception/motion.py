"""What the tracker needs to know of where a thing is, whether in pixels or on the ground."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.perception.boxes import Box, Picture
from narcp_ros.perception.detection import Detection

Same = TypeVar("Same")


class Shot(Protocol):
    """One picture, with what is known of the camera then."""

    @property
    def stamp_s(self) -> float: ...

    @property
    def picture(self) -> Picture | None:
        """None where there are only the user's detections."""

    @property
    def whole(self) -> Box: ...


AnyShot = TypeVar("AnyShot", bound=Shot, contravariant=True)


class Motion(Protocol[AnyShot]):
    """A belief at the time of one shot. It never changes."""

    @property
    def box(self) -> Box | None:
        """Where it should be in that shot; None if behind the camera."""

    @property
    def spread_px(self) -> float: ...

    def ahead(self: Same, shot: AnyShot) -> Same: ...

    def held(self: Same, box: Box, sure: float) -> Same:
        """After the correlation filter has found it there. `sure` is at most 1."""

    def detected(self: Same, detection: Detection, shot: AnyShot) -> Same: ...

    def misfit(self, box: Box) -> float:
        """How far a detector's box is from what was expected, in squared standard deviations."""


class Drift(NamedTuple):
    """A Kalman filter for a steady velocity in a plane."""

    mean: Floats  # x, y, and their rates
    covariance: Floats

    @staticmethod
    def at(position: Floats, noise: Floats, speed: float) -> Drift:
        covariance = np.eye(4) * speed**2
        covariance[:2, :2] = noise
        return Drift(np.array([*position, 0.0, 0.0]), covariance)

    def after(self, seconds: float, acceleration: float) -> Drift:
        """`acceleration` is the standard deviation of the change of velocity in one second."""
        step = np.eye(4) + seconds * np.eye(4, k=2)
        cross = seconds**2 / 2 * (np.eye(4, k=2) + np.eye(4, k=-2))
        noise = np.diag([seconds**3 / 3] * 2 + [seconds] * 2) + cross
        return Drift(step @ self.mean, step @ self.covariance @ step.T + acceleration**2 * noise)

    def loosened(self, noise: Floats) -> Drift:
        """Less sure of the position, and no less of the velocity."""
        return Drift(self.mean, self.covariance + np.pad(noise, (0, 2)))

    def spread(self, slopes: Floats, noise: Floats) -> Floats:
        """The covariance of a measurement that changes by `slopes` with the position."""
        return np.asarray(slopes @ self.covariance[:2, :2] @ slopes.T + noise)

    def misfit(self, surprise: Floats, slopes: Floats, noise: Floats) -> float:
        return float(surprise @ np.linalg.solve(self.spread(slopes, noise), surprise))

    def corrected(self, surprise: Floats, slopes: Floats, noise: Floats) -> Drift:
        shared = self.covariance[:, :2] @ slopes.T
        gain = shared @ np.linalg.inv(self.spread(slopes, noise))
        kept = np.eye(4) - np.pad(gain @ slopes, ((0, 0), (0, 2)))  # Joseph's form stays positive
        covariance = kept @ self.covariance @ kept.T + gain @ noise @ gain.T
        return Drift(self.mean + gain @ surprise, (covariance + covariance.T) / 2)


@dataclass(frozen=True)
class Patience:
    """For how long a thing is believed in, in seconds."""

    unseen_s: float  # on its motion alone; it is then lost
    unconfirmed_s: float  # on the correlation filter alone; it is then lost
    remembered_s: float  # once lost, so that it is known when it comes back
