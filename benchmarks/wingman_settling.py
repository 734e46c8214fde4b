"""Whether a pilot settles on any vehicle at any rate, and on one that takes on a payload in flight.

Each flight is a first one, on one of the road's vehicles and with the road's noise. Its place is
20 m away and 3 m up. A flight has settled if it stays within 0.3 m of that for its last 5 s.
"""

import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
from wingman_road import loaded

from narcp_ros.core.scene import ONLY_TARGET
from narcp_ros.core.state import States
from narcp_ros.core.vehicle import TopSpeeds, Vehicles
from narcp_ros.evaluation.road import OVERHEAD, GuidedBatch
from narcp_ros.evaluation.road_world import HEIGHT_M, NOISE, SETTLED_M, TOP_MPS, draw_road_vehicles
from narcp_ros.sim.builtin import BuiltinSimulator
from narcp_ros.support.console import Parser, run_guarded, whole_number
from narcp_ros.tasks.flight.scenarios import calm_episodes
from narcp_ros.tasks.flight.targets import Target
from narcp_ros.tasks.flight.world import World

RATES_HZ = (5, 10, 20, 50, 100)
PLACES_M = np.array([(16, 12, 23), (0, 0, 20)])  # after a payload, it flies back
LEG_S, JUDGED_S = 40, 5
PAYLOAD = np.array([1.6, 1.6, 0.6, 1, 1.6, 0.6, 0.6])  # on lags, accelerations and jerk
HEAD = "| flights | vehicles | never settle | time to settle, s: median, worst |"


def settling_s(pilot, vehicles, rate_hz, payload):
    """For each vehicle, from the start of its last leg."""
    table, period_s = vehicles.to_array(), 1 / rate_hz
    zero, place_m = np.zeros(len(table)), PLACES_M[0].copy()
    still = np.zeros((len(table), 3))
    calm = calm_episodes(States(still + PLACES_M[1], still, zero, zero))
    episodes = replace(
        calm,
        scenario=replace(calm.scenario, sensing=NOISE),
        vehicles=Vehicles.from_array(table),  # its columns are views, so a payload reaches them
        top_speeds=TopSpeeds(TOP_MPS),
    )
    car = Target(lambda *_: States(still + place_m - (0, 0, HEIGHT_M), still, zero, zero))
    world = World(BuiltinSimulator(), episodes, rate_hz, {ONLY_TARGET: car})
    with closing(GuidedBatch(pilot, OVERHEAD, len(table), period_s)) as control:
        for leg in range(1 + payload):
            place_m[:], away_s = PLACES_M[leg], zero.copy()
            table *= PAYLOAD**leg
            for step in range(1, LEG_S * rate_hz + 1):
                world.step(control(world), period_s)
                off_m = np.linalg.norm(world.own.position - place_m, axis=1)
                away_s[off_m > SETTLED_M] = step * period_s
    return away_s


def main():
    parser = Parser(description=__doc__)
    parser.add_argument("--policy", default="wingman")
    parser.add_argument("--vehicles", type=whole_number(1), default=40, help="others in each row")
    parser.add_argument("--rates", type=whole_number(1), nargs="*", default=RATES_HZ)
    args = parser.parse_args()
    print(HEAD, "|---" * 4 + "|", sep="\n")
    pilot = loaded(args.policy)
    for rate_hz, payload in [*((rate_hz, False) for rate_hz in args.rates), (10, True)]:
        vehicles = draw_road_vehicles(rate_hz + payload, args.vehicles)
        times_s = settling_s(pilot, vehicles, rate_hz, payload)
        print(
            f"| {rate_hz} Hz{', after a payload' * payload} | {args.vehicles} "
            f"| {(times_s > LEG_S - JUDGED_S).sum()} "
            f"| {np.median(times_s):.1f}, {times_s.max():.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    sys.exit(run_guarded("wingman_settling", main))
