"""Whether this computer decides fast enough."""

import time

import numpy as np

from narcp_ros.evaluation.benchmark import fly_episodes
from narcp_ros.policy.loading import load_pilot
from narcp_ros.policy.pilot import Pilot
from narcp_ros.tools.doctor.findings import Finding
from narcp_ros.tools.doctor.graph import judge_latency
from narcp_ros.tools.fly.episode import draw_episode

TIMED_DECISIONS = 200
TIMING_BUDGET_S = 10.0


def check_latency(pilot: Pilot, rate_hz: float) -> Finding:
    """Time whole decisions on the states of a simulated flight."""
    flight = fly_episodes(
        load_pilot("classical"), draw_episode("circle", seed=0), steps=TIMED_DECISIONS
    )
    give_up_s = time.monotonic() + TIMING_BUDGET_S
    each_ms = []
    for seen in flight.seen:
        own, target, started_s = (
            seen.states("own").one(),
            seen.states("target").one(),
            time.perf_counter(),
        )
        pilot.decide(own, target, float(seen["standoff_m"][0]))
        each_ms.append(1e3 * (time.perf_counter() - started_s))
        if time.monotonic() > give_up_s:
            break
    p50, p99 = np.percentile(each_ms, [50, 99])
    return judge_latency("latency", p50, p99, 1e3 / rate_hz)
