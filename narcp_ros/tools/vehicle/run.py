"""Runs a real vehicle's nodes without `ros2 launch`, and shows what they say."""

import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from narcp_ros.support.console import BAD_INPUT
from narcp_ros.tools.fly.plan import NodePlan
from narcp_ros.tools.fly.presence import announce
from narcp_ros.tools.processes import Child, node_command
from narcp_ros.tools.vehicle.plan import BRIDGES

POLL_S = 0.1


def run_nodes(nodes: Sequence[NodePlan], namespace: str, environment: Mapping[str, str]) -> int:
    """Until Ctrl-C, the bridge's end, or a policy node that refuses its settings."""
    with ExitStack() as ending:
        ending.enter_context(announce(namespace, environment))
        folder = Path(ending.enter_context(tempfile.TemporaryDirectory(prefix="narcp-vehicle-")))
        logs = {node.name: folder / f"{node.name}.log" for node in nodes}
        outputs = [ending.enter_context(log.open("w+", errors="replace")) for log in logs.values()]
        ending.callback(_show, outputs)
        running = {}
        for node in nodes:  # they stop in the reverse order: the bridge first, the recorder last
            command = node_command(node.name, node.parameters, namespace, node.files)
            running[node.name] = Child(command, logs[node.name], environment)
            ending.callback(running[node.name].stop)
        while True:
            time.sleep(POLL_S)
            ended = [name for name, child in running.items() if not child.running]
            _show(outputs)
            for name in ended:
                status = running.pop(name).process.returncode
                if status == BAD_INPUT and name != "recorder":
                    return BAD_INPUT
                # If the policy dies, the bridge lives on to stop the vehicle and say why.
                print(f"narcp: The {name} node has ended, with status {status}.", file=sys.stderr)
                if name in BRIDGES:
                    return 1 if status else 0


def _show(outputs: Sequence[TextIO]) -> None:
    for output in outputs:
        print(output.read(), end="", file=sys.stderr, flush=True)
