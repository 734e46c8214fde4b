"""From a path to episodes: reading the logs, putting them on one clock and frame, resampling."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike

import numpy as np

from narcp_ros.core.geodesy import enu_to_geodetic, geodetic_to_enu
from narcp_ros.core.state import Floats, States, wrap
from narcp_ros.guidance.standoff import StandoffRate
from narcp_ros.recordings.formats import read_log
from narcp_ros.recordings.log import Log, Series, Trajectory
from narcp_ros.recordings.paths import RecordedPath
from narcp_ros.recordings.recording import Episode, Recording, grid, mark_orders
from narcp_ros.recordings.source import Source, parse_source
from narcp_ros.recordings.tracks import Stretch, clean_series, runs, split_track
from narcp_ros.support.console import printable
from narcp_ros.tasks.flight.scenarios import STEP_S
from narcp_ros.tasks.pursuit.observation import observe

MIN_EPISODE_STEPS = 5
MAX_YAW_STEP_RAD = 1.0  # in one step; no multirotor turns so fast, so the estimator has reset
FAR_M = 1000.0

logger = logging.getLogger(__name__)


def read_recording(
    path: str | PathLike[str], *, timing: bool = False, quiet: bool = False, passed_on: bool = False
) -> Recording:
    """Read `PATH[,key=value...]`, in any format. The files are never changed.

    Args:
        timing: Also read the node's latency and overrides, for a report.
        passed_on: Keep only the commands that a bridge passed on to the vehicle.
        quiet: Keep the warnings in the result, without logging them too.
    """
    source = replace(parse_source(path), timing=timing, passed_on=passed_on)
    with np.errstate(invalid="ignore", over="ignore"):  # invalid samples are counted later
        logs, tracks = _read_logs(source)
        log = logs[0]
        own = split_track(tracks[0], log)
        target = split_track(tracks[1], logs[-1]) if len(tracks) > 1 else []
    log.used = {"pursuer" if target else "vehicle": tracks[0].name, **log.used}
    if target:
        logs[-1].used["target"] = tracks[1].name
        _check_pair(log, *tracks)
    if log.decisions and (source.standoff_m or source.target):
        log.decisions = []
        log.notes.append("left out the decisions: they were made for another stand-off or target")
        del log.used["decisions"]
    episodes = [Episode(run.time_s, run.seen, run) for run in log.decisions]
    if target:
        episodes += _resampled_episodes(log, source, own, target)
        if not episodes:
            raise log.error(
                f"the pursuer ({_span(own)}) and the target ({_span(target)}) share no unbroken "
                "half second; if their clocks differ, add ,clock_offset=SECONDS."
            )
    episodes.sort(key=lambda episode: episode.time_s[0])
    commands = log.commands and clean_series(
        "commands", log.commands, np.abs(log.commands.values).max(axis=1) < 1e3, log
    )
    for each in logs:
        each.tracks = []  # the stretches hold what is valid
        if not quiet:
            warn(each)
            if each.assumed:
                logger.warning("%s: assumed %s.", each.path, printable("; ".join(each.assumed)))
    return Recording(logs, own, target, mark_orders(episodes, log), commands)


def target_path(path: str | PathLike[str]) -> RecordedPath:
    """The longest part in which a single vehicle, or a pursuit's target, moves."""
    return read_recording(path).target_paths(most=1)[0]


def warn(log: Log) -> None:
    for warning in log.warnings:
        logger.warning("%s: %s.", log.path, printable(warning))
    if dropped := sum(log.dropped.values()):
        logger.warning("%s: dropped %d sample(s); `narcp inspect` says why.", log.path, dropped)


def _read_logs(source: Source) -> tuple[list[Log], list[Trajectory]]:
    if source.target is None:
        logs = [read_log(source)]
        tracks = logs[0].tracks
    else:
        other = replace(source, path=source.target, own_topic=None, command_topic=None)
        logs = [read_log(replace(source, target_topic=None)), read_log(other)]
        tracks = [logs[0].tracks[0], logs[1].tracks[-1]]
        _tie_together(logs[0], logs[1], tracks[1], source)
    if source.clock_offset_s is not None or source.target_origin_m is not None:
        if len(tracks) < 2:
            raise logs[0].error("it holds no target to shift; add ,target=ITS_LOG.")
        tracks[1].time_s = tracks[1].time_s + (source.clock_offset_s or 0.0)
        tracks[1].position = tracks[1].position + (source.target_origin_m or 0.0)
        tracks[1].frame = "" if source.target_origin_m else tracks[1].frame
    return logs, tracks


def _tie_together(own: Log, other: Log, target: Trajectory, source: Source) -> None:
    """Put the target's samples on the pursuer's clock and in its frame, as far as the logs tell."""
    if source.clock_offset_s is None:
        for log in (own, other):
            if log.autopilot and log.utc_offset_s is None:
                raise log.error(
                    "it has no GPS time to align the two logs by; add ,clock_offset=SECONDS, "
                    "the pursuer's stamp less the target's at one instant."
                )
        target.time_s = target.time_s + ((other.utc_offset_s or 0.0) - (own.utc_offset_s or 0.0))
        if own.autopilot or other.autopilot:
            own.notes.append("aligned the two logs by GPS time")
        else:
            own.assumed.append("that the two logs share a clock (else add ,clock_offset=SECONDS)")
    if source.target_origin_m is not None:
        return
    if own.origin is not None and other.origin is not None:
        fixes = enu_to_geodetic(target.position, other.origin)
        target.position = geodetic_to_enu(fixes, own.origin)
        own.notes.append("placed the two logs by their geodetic origins")
    elif any(log.autopilot or log.origin is not None for log in (own, other)):
        raise (own if own.origin is None else other).error(
            "it has no geodetic origin to place the two logs by; add "
            ",target_origin=EAST:NORTH:UP, the target's origin in the pursuer's frame."
        )
    else:
        own.assumed.append("that the two logs share an origin (else add ,target_origin=E:N:U)")


def _check_pair(log: Log, own: Trajectory, target: Trajectory) -> None:
    if own.yaw is None:
        raise log.error("the pursuer has no heading; add a column yaw, or qx, qy, qz and qw.")
    if own.frame and target.frame and own.frame != target.frame:
        raise log.error(
            f"the pursuer is in the frame {own.frame!r} and the target in {target.frame!r}; if "
            "their axes are parallel, add ,target_origin=EAST:NORTH:UP."
        )


def _span(stretches: list[Stretch]) -> str:
    return f"{stretches[0].start_s:.1f} to {stretches[-1].end_s:.1f} s" if stretches else "none"


def _overlaps(own: list[Stretch], target: list[Stretch]) -> Iterator[tuple[Stretch, Stretch]]:
    i = j = 0
    while i < len(own) and j < len(target):
        if max(own[i].start_s, target[j].start_s) < min(own[i].end_s, target[j].end_s):
            yield own[i], target[j]
        i, j = (i + 1, j) if own[i].end_s < target[j].end_s else (i, j + 1)


def _resampled_episodes(
    log: Log, source: Source, own: list[Stretch], target: list[Stretch]
) -> list[Episode]:
    """Every stretch with both vehicles in it that no run of decisions covers."""
    decided = sorted((run.time_s[0] - STEP_S / 2, run.time_s[-1] + STEP_S) for run in log.decisions)
    starts_s, ends_s = np.array([(-np.inf, -np.inf), *decided]).T
    parts: list[tuple[Floats, States, States]] = []
    for pursuer, pursued in _overlaps(own, target):
        time_s = grid(max(pursuer.start_s, pursued.start_s), min(pursuer.end_s, pursued.end_s))
        time_s = time_s[time_s > ends_s[np.searchsorted(starts_s, time_s) - 1]]
        if not len(time_s):
            continue
        states = pursuer.at(time_s), pursued.at(time_s)
        turned = np.abs(wrap(np.diff(states[0].yaw))) > MAX_YAW_STEP_RAD
        for rows in runs(turned | (np.diff(time_s) > 1.5 * STEP_S)):
            if len(time_s[rows]) >= MIN_EPISODE_STEPS:
                parts.append((time_s[rows], states[0].take(rows), states[1].take(rows)))
            elif not decided:
                log.drop("steps in stretches under half a second", len(time_s[rows]))
    if not parts:
        return []
    ranges_m = [np.linalg.norm(b.position - a.position, axis=1) for _, a, b in parts]
    standoff = _standoff(log, source, float(np.median(np.concatenate(ranges_m))))
    episodes = []
    for time_s, pursuer_states, target_states in parts:
        standoff_m = standoff.at(time_s)[:, 0]
        seen = observe(pursuer_states, target_states, standoff_m, _standoff_rates(standoff_m))
        episodes.append(Episode(time_s, seen))
    return episodes


def _standoff(log: Log, source: Source, median_range_m: float) -> Series:
    if median_range_m > FAR_M:
        log.warnings.append(f"the vehicles are {median_range_m:.0f} m apart: check their origins")
    if not source.standoff_m:
        if log.standoff:
            values = log.standoff.values[:, 0]
            if logged := clean_series(
                "stand-off", log.standoff, (values > 0) & (values < 1e6), log
            ):
                return logged
        if log.decisions:
            time_s = np.concatenate([run.time_s for run in log.decisions])
            standoff_m = np.concatenate([run.seen.standoff_m for run in log.decisions])
            return Series(time_s, standoff_m[:, None])
        if median_range_m < 0.05:
            raise log.error("the pursuer and the target are in one place; name two vehicles.")
        log.warnings.append(
            f"it holds no stand-off, so the median range of {median_range_m:.2f} m is used; "
            "set one with ,standoff=METRES"
        )
    log.used["stand-off"] = "option" if source.standoff_m else "median range"
    return Series(np.zeros(1), np.array([[source.standoff_m or median_range_m]]))


def _standoff_rates(standoff_m: Floats) -> Floats:
    """As a pilot would have estimated them."""
    if (standoff_m == standoff_m[0]).all():
        return np.zeros(len(standoff_m))
    estimator = StandoffRate(standoff_m[:1])
    return np.concatenate([estimator.update(value, STEP_S) for value in standoff_m[:, None]])
