"""What the safety filter costs a policy's precise rate, on the same episodes with and without."""

import argparse
import json

from narcp_ros import load_pilot
from narcp_ros.evaluation import evaluate
from narcp_ros.policy.arguments import add_policy_argument
from narcp_ros.safety.filter import SafetyFilter
from narcp_ros.support.console import whole_number
from narcp_ros.tasks.flight.scenarios import BENCHMARK_SCENARIOS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_policy_argument(parser)
    parser.add_argument("--episodes", type=whole_number(1), default=50)
    args = parser.parse_args()
    pilot, result = load_pilot(args.policy), dict(vars(args))
    for scenario in BENCHMARK_SCENARIOS:
        without, filtered = (
            evaluate(pilot, scenario, episodes=args.episodes, make_guard=guard)["precise"]
            for guard in (None, SafetyFilter)
        )
        scores = {"without": without, "with": filtered, "cost": without - filtered}
        result[scenario.name] = {name: round(value, 2) for name, value in scores.items()}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
