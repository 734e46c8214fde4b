"""Nodes as child processes that never outlive their parent."""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

NARCP = (sys.executable, "-m", "narcp_ros")
PR_SET_PDEATHSIG = 1
STOP_S = 15.0  # for a node to send its last command and close its files


def config_file(name: str) -> Path:
    """A shipped parameter file: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "config" / name
    return installed if installed.exists() else package.parent / "config" / name


def node_command(
    name: str,
    parameters: Mapping[str, object] | None = None,
    namespace: str = "",
    files: Iterable[Path] = (),
    remap: Mapping[str, str] | None = None,
) -> list[str]:
    """The command line of `narcp node NAME`. `parameters` win over those in `files`."""
    command = [*NARCP, "node", name, "--ros-args"]
    if namespace:
        command += ["-r", f"__ns:=/{namespace.strip('/')}"]
    for file in files:
        command += ["--params-file", str(file)]
    for old, new in (remap or {}).items():
        command += ["-r", f"{old}:={new}"]
    for key, value in (parameters or {}).items():
        # JSON is YAML, and its quotes keep a folder called "007" or "on" a string.
        plain = str(value) if isinstance(value, Path) else value
        command += ["-p", f"{key}:={json.dumps(plain, ensure_ascii=False)}"]
    return command


class Child:
    """A process whose output goes to `log`. It gets SIGTERM when the starting thread dies."""

    def __init__(
        self,
        command: Sequence[str],
        log: Path,
        environment: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> None:
        self.log = log
        self.started_s = time.time()
        parent = os.getpid()
        prctl = getattr(ctypes.CDLL(None), "prctl", None)  # Linux only

        def follow_parent() -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
            if prctl:
                prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM))
            if os.getppid() != parent:  # it died before the request was made
                os._exit(1)

        with log.open("wb") as output:
            # In a session of its own it misses the terminal's Ctrl-C, so the parent sets the order.
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=environment,
                cwd=cwd,
                start_new_session=True,
                preexec_fn=follow_parent,
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def stop(self, first: signal.Signals = signal.SIGTERM) -> int:
        """Ask it to end, kill it and its own children if it will not, and return its status."""
        self.process.send_signal(first)
        self.process.send_signal(signal.SIGCONT)  # a suspended process handles nothing
        try:
            return self.process.wait(STOP_S)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            return self.process.wait()
