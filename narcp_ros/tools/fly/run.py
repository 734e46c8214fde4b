"""Flying a plan: its nodes as separate processes, in a ROS domain and a namespace of their own."""

import shutil
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType

from narcp_ros.recordings.formats.flights import BAG_NAME, LOG_NAME
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly.isolation import private_environment, unused_domain
from narcp_ros.tools.fly.log import LogReader, Row
from narcp_ros.tools.fly.plan import FlightPlan
from narcp_ros.tools.fly.presence import announce
from narcp_ros.tools.processes import Child, node_command

POLL_S = 0.2
SILENCE_S = 120.0  # without a step, once the simulator is up; the policy's load fits many times
CAMERA_S = 45.0  # likewise, for a camera that says what is wrong


class Flight:
    """A context that starts the nodes and, however it ends, stops them."""

    def __init__(self, plan: FlightPlan, out: Path) -> None:
        self.plan = plan
        self.domain = unused_domain()
        self.namespace = f"/fly_{uuid.uuid4().hex[:6]}"
        self.children: dict[str, Child] = {}
        self.log = LogReader(out / LOG_NAME)
        self._out = out
        self._stack = ExitStack()

    def __enter__(self) -> "Flight":
        self._out.mkdir(parents=True, exist_ok=True)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._stack.close()
        # A refused start leaves nothing, so that the mended command can use the same folder.
        if not self.log.update() and not any(c.process.returncode == 1 for c in self._all()):
            for file in (self._out / LOG_NAME, *(child.log for child in self._all())):
                file.unlink(missing_ok=True)
            if self.plan.record == self._out / BAG_NAME:  # it was unused, and has no flight
                shutil.rmtree(self.plan.record, ignore_errors=True)
            if not any(self._out.iterdir()):
                self._out.rmdir()

    def run(self, on_progress: Callable[[Sequence[Row]], None] = lambda rows: None) -> None:
        """Fly until the simulator ends. A node that ends before it raises a NarcpError."""
        log = self._out / LOG_NAME
        environment = private_environment(self.domain)
        environment.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
        self._stack.enter_context(announce(self.namespace, environment))
        for node in self.plan.nodes(log, engage=True):
            command = node_command(
                node.name, node.parameters, self.namespace, node.files, {"/clock": "clock"}
            )
            child = Child(command, self._out / f"{node.name}.log", environment)
            self.children[node.name] = child
            self._stack.callback(child.stop)
            # Without a deadline: Isaac Gym's first start compiles for minutes.
            ready = {"sim": log, "recorder": (self.plan.record or log) / "metadata.yaml"}
            while node.name in ready and not ready[node.name].exists() and self._flying():
                time.sleep(POLL_S / 4)
        seen, seen_at = 0, time.monotonic()
        while self._flying():
            time.sleep(POLL_S)
            on_progress(rows := self.log.update())
            if len(rows) > seen:
                seen, seen_at = len(rows), time.monotonic()
            elif time.monotonic() - seen_at > CAMERA_S and (fault := self._camera_fault()):
                raise NarcpError(f"The flight cannot start. {fault}")
            elif time.monotonic() - seen_at > SILENCE_S:
                raise NarcpError(
                    f"The nodes made no progress for {SILENCE_S:g} s; check that no firewall "
                    "blocks UDP on loopback, and run `narcp doctor --no-topics`."
                )

    def _camera_fault(self) -> str:
        """The simulator waits for a sound camera, whose node logs each change."""
        lines = child.output.splitlines() if (child := self.children.get("camera")) else []
        return lines[-1].partition("]: ")[2] if lines and "[WARN]" in lines[-1] else ""

    def _all(self) -> list[Child]:
        return list(self.children.values())

    def _flying(self) -> bool:
        for name, child in self.children.items():
            status = child.process.poll()
            if status is None:
                continue
            rows = self.log.update()
            if name == "sim" and status == 0 and rows:
                return False
            last_line = (child.output.strip().splitlines() or ["no output"])[-1]
            if status == 2:  # one line of ours
                raise NarcpError(last_line.removeprefix("narcp: "))
            cause = f"was killed by signal {-status}" if status < 0 else f"ended ({last_line})"
            advice = f"see {child.log}" if rows or status == 1 else "check the free memory"
            raise NarcpError(f"The {name} node {cause}; {advice}.")
        return True
