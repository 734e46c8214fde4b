"""False faults in long flights on honest but noisy states, behind targets that stop and reverse."""

import argparse
import json
from collections import Counter

import numpy as np

from narcp_ros.core.faults import Fault
from narcp_ros.core.state import Floats
from narcp_ros.core.vehicle import SUBSTEP_S
from narcp_ros.evaluation.feeds import Feed, Sensed
from narcp_ros.support.console import whole_number
from narcp_ros.tasks.flight.scenarios import SCENARIOS, STEP_S, draw_episodes
from narcp_ros.tasks.flight.targets import TargetMotion

OWN = Feed("odom", 10, 0.02, 0.05)
FEEDS = (
    Feed("odom", 50, 0.02, 0.05, declared=False),
    Feed("odom", 5, 0.2, 0.5),
    Feed("pose", 20, 0.05, 0.3, declared=False),
    Feed("pose", 5, 0.1, 0.05),
    Feed("fix", 1, 0.2, 1.0),
    Feed("fix", 1, 0.0, 0.0),
)
SPELL_S = 120  # of each scenario in turn
START_S = 1.5  # by when the first messages have come


def path(seconds: int, seed: int) -> Floats:
    """The targets of `stop` and `reverse` in turn, as rows of `States.to_array` 20 ms apart."""
    spells = []
    for name in ("stop", "reverse"):
        episodes = draw_episodes(SCENARIOS[name], seed, seconds // (2 * SPELL_S) + 1)
        motion, steps = TargetMotion(episodes), range(round(SPELL_S / SUBSTEP_S))
        spells.append([motion.advance(episodes.own, SUBSTEP_S).velocity for _ in steps])
    velocity = np.transpose(spells, (2, 0, 1, 3))  # episode, scenario, time
    time_s = np.arange(velocity.shape[2])[:, None] * SUBSTEP_S
    velocity = velocity * np.minimum(np.minimum(time_s, SPELL_S - time_s) / 2, 1)  # meet at rest
    velocity = velocity.reshape(-1, 3)[: round(seconds / SUBSTEP_S)]
    velocity[:, 2] = np.abs(velocity[:, 2])  # or it would end up underground
    position = np.cumsum(velocity, axis=0) * SUBSTEP_S + (10, 0, 30)
    yaw = np.arange(len(position)) * SUBSTEP_S / 5
    return np.column_stack([position, velocity, yaw])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=whole_number(10), default=3600)
    parser.add_argument("--seed", type=whole_number(0), default=0)
    args = parser.parse_args()
    rows = path(args.seconds, args.seed).tolist()
    for feed in FEEDS:
        rig, counts = Sensed(OWN, feed, args.seed), Counter[str]()
        for index, row in enumerate(rows):
            time_s = index * SUBSTEP_S
            rig.sense(time_s, rows[max(index - 100, 0)], row)  # the drone flies 2 s behind
            if index % round(STEP_S / SUBSTEP_S) == 0 and time_s >= START_S:
                if isinstance(scene := rig.scene(time_s), Fault):
                    counts[scene.reason.name] += 1
                counts["warnings"] += bool(index % 50 == 0 and rig.estimator.warnings())
        result = {key: getattr(feed, key) for key in ("source", "rate_hz", "noise_m", "declared")}
        warnings = counts.pop("warnings")
        print(json.dumps({**result, "faults": counts, "warnings": warnings}), flush=True)


if __name__ == "__main__":
    main()
