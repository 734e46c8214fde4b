"""The greatest change of command in a period, once settled at each boundary, on each vehicle."""

import argparse
import json

from narcp_ros.core.fleet import NAMED
from narcp_ros.evaluation.settling import settled_change_mps
from narcp_ros.safety.vehicles import limits_for

# What flies, and what the filter is told
PAIRS = [
    *((name, name) for name in NAMED),
    *(("guided", told) for told in ("ardupilot", "any_stock")),
    *(("offboard", told) for told in ("px4", "any_stock")),
]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for name, told in PAIRS:
        changes = settled_change_mps(NAMED[name], limits_for(told))
        rounded = {case: round(change, 3) for case, change in changes.items()}
        print(json.dumps({"vehicle": name, "told": told, **rounded}), flush=True)


if __name__ == "__main__":
    main()
