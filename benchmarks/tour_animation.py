"""Draws the first guide's animation: `narcp fly --tour`, with the same reader and pilot.

It is stepped without ROS, so that the picture does not depend on the machine's load.

python benchmarks/tour_animation.py docs/images/tour.gif
"""

import argparse
import json
from pathlib import Path

from narcp_ros import load_pilot
from narcp_ros.evaluation.flight import fly_scene
from narcp_ros.recordings.legs import rates_of
from narcp_ros.tools.fly.scene_plot import animate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gif", type=Path, help="the file to write or replace")
    parser.add_argument("--policy", default="wingman")
    args = parser.parse_args()
    flown = fly_scene("tour", load_pilot(args.policy))
    orders = [leg.summary() for leg in flown.legs]
    print(json.dumps({**rates_of(flown.legs), "orders": orders}, indent=2))
    animate(flown.truth, flown.legs, args.gif)


if __name__ == "__main__":
    main()
