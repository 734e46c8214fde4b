"""Each fault, given to a real node by benchmarks/policy_faults.py, which also times them."""

import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "policy_faults.py"


def test_each_fault_gives_a_hover_with_its_reason_and_flight_resumes():
    # The script fails unless it sees all three, for every fault.
    run = subprocess.run(
        [sys.executable, SCRIPT, "--policy", "classical"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    tried = set(json.loads(run.stdout)["faults"])
    assert tried >= {"silent_own", "late", "nan", "frames", "hang", "killed", "clock_rewound"}
