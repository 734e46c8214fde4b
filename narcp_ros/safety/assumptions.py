"""The bounds on targets' motion that the filter's promise rests on."""

import numpy as np

from narcp_ros.core.state import Floats
from narcp_ros.safety.braking import response_of
from narcp_ros.safety.limits import Limits

DART_MPS = 3.0  # up to this speed a target may stop, or start in any direction, at once
DRIVING_MPS = 3.5  # from this level speed, until it is back at DART_MPS, it cannot dart
BRAKING_MPS2 = 8.0  # the most, above DART_MPS: a car's emergency stop
BUMP_MPS = 0.5  # how much faster a driving target may climb at once


def run_on_m(receding_mps: Floats, limits: Limits) -> Floats:
    """The least that a receding target goes on before it stands.

    It is never more than the vehicle would need itself, so the gap is least at the very end.
    """
    braking_mps2 = max(BRAKING_MPS2, response_of(limits).braking_mps2.max())
    run_on: Floats = (np.maximum(receding_mps, DART_MPS) ** 2 - DART_MPS**2) / (2 * braking_mps2)
    return run_on


def gain_in_height_m(faster_mps: Floats, age_s: Floats, limits: Limits) -> Floats:
    """What a driving target, climbing that much faster, gains until the vehicle climbs as fast."""
    response, gaining_mps = response_of(limits), np.maximum(faster_mps + BUMP_MPS, 0.0)
    blind_s = age_s + limits.vehicle_delay + response.lag_s[2]
    gain: Floats = gaining_mps * (blind_s + gaining_mps / (2 * response.braking_mps2[2]))
    return gain
