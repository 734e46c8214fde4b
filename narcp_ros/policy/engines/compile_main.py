"""The compiler's process: BUNDLE TASK FOLDER THREADS PARENT_PID. Status 3: not compilable."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from narcp_ros.inference.errors import Unavailable
from narcp_ros.policy.bundle import Bundle, open_bundle
from narcp_ros.support.errors import NarcpError, require
from narcp_ros.tasks.registry import reference_to


def compile_apart(bundle: Bundle, folder: Path, threads: int) -> None:
    """In a process of its own, so that a node does not carry torch through its flight."""
    task = reference_to(bundle.task)
    if task.startswith("__main__:") or "<locals>" in task:
        raise Unavailable(f"The task {task} cannot be imported to compile it; move it to a module.")
    command = [sys.executable, "-m", "narcp_ros.policy.engines.compile_main"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(path or "." for path in sys.path)}
    arguments = map(str, (bundle.folder.resolve(), task, folder, threads, os.getpid()))
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, env=environment)
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
        known = {2: NarcpError(reason), 3: Unavailable(reason)}
        raise known.get(
            done.returncode, NarcpError(f"Compiling failed ({reason}); try engine torch.")
        )


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main(bundle: str, task: str, folder: str, threads: str, parent: str) -> int:
    threading.Thread(target=_leave_with, args=(int(parent),), daemon=True).start()
    try:
        compiler = require("narcp_ros.policy.engines.compiler", "torch")
        compiler.compile_bundle(open_bundle(Path(bundle), task), Path(folder), int(threads))
    except NarcpError as error:
        print(error, file=sys.stderr)
        return 3 if isinstance(error, Unavailable) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
