"""Breaches of each boundary by hostile pilots, with and without the filter."""

import argparse
import json

from narcp_ros.evaluation.hostile import least_room_m
from narcp_ros.safety import boundaries
from narcp_ros.support.console import whole_number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=whole_number(1), default=10_000)
    parser.add_argument("--seed", type=whole_number(0), default=0)
    args = parser.parse_args()
    result = dict(vars(args))
    for name, filtered in (("filtered", True), ("unfiltered", False)):
        rooms = least_room_m(args.episodes, args.seed, filtered=filtered)
        result[name] = {
            reason.name.lower(): {
                "breaches": int((room < 0).sum()),
                "least_room_m": round(float(room.min()), 3),
            }
            for reason, room in zip(boundaries.REASONS, rooms, strict=True)
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
