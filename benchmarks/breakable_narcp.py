"""`narcp`, with a model that breaks on demand: breakable_narcp.py FOLDER node policy ...

The model hangs while FOLDER/hang exists, raises while FOLDER/fail does, and takes 150 ms a
decision while FOLDER/slow does. Everything else is the real node.
"""

import runpy
import sys
import time
from pathlib import Path
from typing import Any

from narcp_ros import Pilot, load_pilot
from narcp_ros.policy import loading

FOLDER = Path(sys.argv[1])


def load_breakable(*fallback: str, **options: Any) -> Pilot:
    pilot = load_pilot(*fallback, **options)
    choose = pilot.choose

    def choose_or_break(seen: Any) -> Any:
        while (FOLDER / "hang").exists():
            time.sleep(0.02)
        if (FOLDER / "fail").exists():
            raise RuntimeError("broken on purpose")
        if (FOLDER / "slow").exists():
            time.sleep(0.15)
        return choose(seen)

    if not fallback:
        pilot.choose = choose_or_break
    return pilot


loading.load_pilot = load_breakable
del sys.argv[1]
runpy.run_module("narcp_ros", run_name="__main__")
