"""The double proves something only if it is strict and its physics is right."""

import subprocess
from pathlib import Path

from narcp_ros.sim.isaac.process import WORKER


def test_the_double_integrates_and_refuses(double):
    script = Path(__file__).parent / "isaac_double" / "prove_strict.py"
    result = subprocess.run([double, script, WORKER.parent], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith("strict\n")
