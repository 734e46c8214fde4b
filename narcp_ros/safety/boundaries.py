"""Separation, floor, ceiling and fence, each as a direction and the room left along it.

Arrays have shape (4, N, ...), with the boundaries in the order of REASONS.
"""

import numpy as np
from numpy.typing import NDArray

from narcp_ros.core.faults import Reason
from narcp_ros.core.state import Floats, States
from narcp_ros.safety.braking import dot, hold, length, stopping_offset
from narcp_ros.safety.limits import MARGIN_M, Limits

REASONS = (Reason.SEPARATION, Reason.FLOOR, Reason.CEILING, Reason.FENCE)
SEPARATION, FLOOR, CEILING, FENCE = range(4)
RETURN_MPS = 1.0  # the most at which a vehicle beyond a boundary is brought back
MIN_REACTION_S = 0.1  # keeps the gain on the room left moderate at high rates
LAST_MARGIN_M = MARGIN_M / 2  # what steering along a boundary may not use up
FAR_M = 1e12

Flags = NDArray[np.bool_]


def room_m(position: Floats, target: Floats, limits: Limits) -> Floats:
    """The distance to each boundary, negative beyond it."""
    room = np.full((4, len(position)), FAR_M)
    if limits.min_separation:
        room[SEPARATION] = length(target - position) - limits.min_separation
    room[FLOOR] = position[:, 2] - limits.floor
    room[CEILING] = limits.ceiling - position[:, 2]
    if limits.fence_radius:
        room[FENCE] = limits.fence_radius - length(position[:, :2] - limits.fence_center)
    return room


def _towards(position: Floats, target: Floats, limits: Limits) -> Floats:
    """Unit vectors to the nearest point of each boundary."""
    vectors = np.zeros((4, *position.shape))
    vectors[SEPARATION] = target - position
    vectors[SEPARATION, :, 0] += 1e-9  # at zero range, any way out will do
    vectors[FLOOR, :, 2], vectors[CEILING, :, 2] = -1.0, 1.0
    vectors[FENCE, :, :2] = position[:, :2] - limits.fence_center
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def reaction_time_s(dt_s: float, limits: Limits) -> float:
    return max(dt_s + limits.vehicle_delay, MIN_REACTION_S)


def intrusion_m(own: States, target: States, reaction_s: float, limits: Limits) -> Floats:
    """The room that a target's own motion may take while the vehicle stops.

    One that approaches takes some, and so does one that moves sideways into the braking path.
    One that recedes gives none, since it may stop at once.
    """
    sight = target.position - own.position
    range_m = np.maximum(length(sight), 1e-9)
    sight = sight / range_m[:, None]
    travel = target.velocity * (reaction_s + limits.vehicle_lag)
    receding_m = dot(sight, travel)
    sight_turn_rad = length(travel - receding_m[:, None] * sight) / range_m
    braking = stopping_offset(own.velocity, limits)
    sideways_m = length(braking - dot(sight, braking)[:, None] * sight)
    return np.maximum(-receding_m, 0.0) + sideways_m * np.minimum(sight_turn_rad, 1.0)


def steer(
    own: States, target: States, command: Floats, dt_s: float, limits: Limits
) -> tuple[Floats, Flags]:
    """Take from the command what it has too much of towards each boundary, and keep the rest."""
    towards = _towards(own.position, target.position, limits)
    stop = own.position + stopping_offset(own.velocity, limits)
    # Moving away from a boundary gives no room: the vehicle may turn sooner than assumed.
    braking_m = np.maximum(dot(towards, stop - own.position), 0.0)
    spare_m = room_m(own.position, target.position, limits) - braking_m
    if limits.fence_radius:  # it curves into the braking path
        at_stop_m = room_m(stop, target.position, limits)[FENCE]
        spare_m[FENCE] = np.minimum(spare_m[FENCE], at_stop_m)
        towards[FENCE] = _towards(stop, target.position, limits)[FENCE]
    reaction_s = reaction_time_s(dt_s, limits)
    spare_m[SEPARATION] -= intrusion_m(own, target, reaction_s, limits)
    retreat_mps = np.full_like(spare_m, RETURN_MPS)
    retreat_mps[SEPARATION] += np.maximum(-dot(towards[SEPARATION], target.velocity), 0.0)
    allowed_mps = np.maximum((spare_m - MARGIN_M) / reaction_s, -retreat_mps)
    overridden = np.zeros(allowed_mps.shape, dtype=bool)
    for boundary in range(4):  # the target first, so that the fixed boundaries win a conflict
        excess_mps = np.maximum(dot(towards[boundary], command) - allowed_mps[boundary], 0.0)
        command = command - excess_mps[:, None] * towards[boundary]
        overridden[boundary] = excess_mps > 0
    return command, overridden


def cannot_stop(own: States, target: States, command: Floats, dt_s: float, limits: Limits) -> Flags:
    """Whether, after this command's period, a zero command would no longer stop in time.

    Where it is too late already, only a command that does worse than stopping now counts.
    """
    towards_target = _towards(own.position, target.position, limits)[SEPARATION]
    rooms = []
    for flown in (command, np.zeros_like(command)):
        position, velocity = hold(own.position, own.velocity, flown, dt_s, limits)
        stop = position + stopping_offset(velocity, limits)
        room = room_m(stop, target.position, limits)
        if limits.min_separation:
            # The plane that touches the sphere, since a stop beyond the target is no stop.
            ahead_m = dot(towards_target, target.position - stop)
            room[SEPARATION] = ahead_m - limits.min_separation
        rooms.append(room)
    return rooms[0] < np.minimum(rooms[1], LAST_MARGIN_M) - 1e-9
