"""The worker as a child process: every wait has a deadline, and it never outlives its parent."""

import math
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NoReturn

from narcp_ros.sim.isaac.worker.protocol import Message, ProtocolError, read_message
from narcp_ros.support.errors import NarcpError

WORKER = Path(__file__).parent / "worker" / "main.py"
DEFAULT_TIMEOUT_S = 5.0
EXIT_WAIT_S = 1.0
_SET_PYTHON = "set NARCP_ISAAC_PYTHON to the Python 3.8 that has Isaac Gym"
_RUN_DOCTOR = "set NARCP_ISAAC_LOG to a file for its output, and run `narcp doctor --sim isaac`"


def find_interpreter() -> Path:
    """The interpreter that the user named, or the one in the environment that they named."""
    chosen = os.path.expanduser(os.environ.get("NARCP_ISAAC_PYTHON", "").strip())
    if not chosen:
        raise NarcpError(f"Isaac Gym runs under a Python of its own; {_SET_PYTHON}.")
    found = shutil.which(chosen) or shutil.which(os.path.join(chosen, "bin", "python"))
    if not found:
        raise NarcpError(f"There is no program {chosen!r}; {_SET_PYTHON}.")
    return Path(found).absolute()  # not resolved: a virtual environment's python is a link


def _timeout_s() -> float:
    text = os.environ.get("NARCP_ISAAC_TIMEOUT") or DEFAULT_TIMEOUT_S
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 3600:
        raise NarcpError(f"NARCP_ISAAC_TIMEOUT is {text!r}; set it to seconds, up to 3600.")
    return seconds


def _open_log() -> IO[bytes]:
    """Where the worker's output goes: Isaac Gym talks, and ours may have to be one line."""
    if path := os.environ.get("NARCP_ISAAC_LOG"):
        return open(path, "a+b")
    return tempfile.TemporaryFile()


def worker_environment(interpreter: Path) -> dict[str, str]:
    """Ours, as if the interpreter's own environment had been activated."""
    # A sourced ROS puts another Python's packages on PYTHONPATH.
    foreign = ("PYTHONPATH", "PYTHONHOME")
    variables = {name: value for name, value in os.environ.items() if name not in foreign}
    first = {"PATH": interpreter.parent}  # Isaac Gym compiles with ninja when it is imported
    libraries = interpreter.resolve().parent.parent / "lib"
    if any(libraries.glob("libpython3*.so*")):  # and links to libpython, which conda hides
        first["LD_LIBRARY_PATH"] = libraries
    for name, folder in first.items():
        variables[name] = os.pathsep.join(filter(None, [str(folder), variables.get(name)]))
    return {**variables, "PYTHONUNBUFFERED": "1"}


def _kill_on_hang_up(pipe_fd: int, group: int) -> None:
    """Have the kernel kill a process group once the pipe's writing end closes.

    That end closes however this process dies, and the worker need not be in a state to notice.
    """
    import fcntl  # like Isaac Gym, this is for Linux only

    fcntl.fcntl(pipe_fd, fcntl.F_SETOWN, -group)
    fcntl.fcntl(pipe_fd, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe_fd, fcntl.F_SETFL, os.O_ASYNC)


class WorkerProcess:
    """A started worker that has said hello. Any failure ends it and raises NarcpError."""

    def __init__(self) -> None:
        self._interpreter, self._timeout_s = find_interpreter(), _timeout_s()
        self._greeted = self._closed = False
        with ExitStack() as ours, ExitStack() as theirs:
            self._log = ours.enter_context(_open_log())
            self._log_start = self._log.tell()
            self._link, far_end = socket.socketpair()
            ours.enter_context(self._link)
            theirs.enter_context(far_end)
            lifeline, held_end = os.pipe()
            ours.enter_context(open(held_end, "wb"))
            theirs.callback(os.close, lifeline)
            try:
                # A session of its own keeps Ctrl-C away: whoever started it closes it.
                self._process = subprocess.Popen(
                    [self._interpreter, WORKER],
                    stdin=far_end.fileno(),
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[lifeline],
                    env=worker_environment(self._interpreter),
                    start_new_session=True,
                )
            except OSError as error:
                raise NarcpError(
                    f"Cannot run {self._interpreter} ({error.strerror}); {_SET_PYTHON}."
                ) from error
            _kill_on_hang_up(lifeline, self._process.pid)
            self._resources = ours.pop_all()
        self.ask(b"", "hello", patience=2)
        self._greeted = True

    @property
    def pid(self) -> int:
        return self._process.pid

    def ask(self, request: bytes, answer: str, patience: float = 1, if_slow: str = "") -> Message:
        """Send a request and wait up to `patience` time-outs for the answer of the given kind."""
        if self._closed:
            raise NarcpError("The Isaac Gym worker has ended; start the simulator again.")
        wait_s = patience * self._timeout_s
        try:
            reply = self._exchange(request, wait_s)
        except TimeoutError:
            fix = f"{if_slow}raise NARCP_ISAAC_TIMEOUT if it is only slow, or {_RUN_DOCTOR}"
            self._fail(f"gave no answer in {wait_s:g} s and was stopped", fix)
        except (EOFError, OSError):
            self._fail(self._death(), _RUN_DOCTOR)
        except ProtocolError as error:
            self.reject(str(error))
        except BaseException:  # Ctrl-C: the answer on its way would be taken for the next one
            self._kill()
            raise
        if reply.kind == "error":
            self.close()
            raise NarcpError(" ".join(str(reply.fields.get("text")).split()))
        if reply.kind != answer:
            self.reject(f"answered {reply.kind[:20]!r}, not {answer!r}")
        return reply

    def _exchange(self, request: bytes, wait_s: float) -> Message:
        deadline = time.monotonic() + wait_s

        def receive(size: int) -> bytes:
            # Never zero: after Ctrl-Z the deadline has passed, but the answer is there.
            self._link.settimeout(max(deadline - time.monotonic(), 0.05))
            return self._link.recv(size)

        if request:
            self._link.settimeout(wait_s)
            self._link.sendall(request, socket.MSG_NOSIGNAL)
        return read_message(receive)

    def reject(self, what: str) -> NoReturn:
        """End a worker whose answer makes no sense."""
        self._kill()
        raise NarcpError(
            f"The Isaac Gym worker {what}; make NARCP_ISAAC_PYTHON run the script that it is "
            f"given, {WORKER}, or install narcp_ros again."
        )

    def _death(self) -> str:
        try:
            status = self._process.wait(EXIT_WAIT_S)
        except subprocess.TimeoutExpired:
            return "hung up"
        how = f"exit status {status}" if status >= 0 else signal.strsignal(-status)
        self._log.seek(max(self._log_start, self._log.seek(0, os.SEEK_END) - 4096))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return f"died ({how}; its last words: {lines[-1][:200]!r})" if lines else f"died ({how})"

    def _fail(self, what: str, fix: str) -> NoReturn:
        self._kill()
        if self._greeted:
            raise NarcpError(f"The Isaac Gym worker {what}; {fix}.") from None
        raise NarcpError(
            f"{self._interpreter} did not start the Isaac Gym worker: it {what}; {_SET_PYTHON}."
        ) from None

    def close(self) -> None:
        """Let the worker release its devices, and then make sure that it is gone."""
        if not self._closed:
            self._link.close()
            try:
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(EXIT_WAIT_S)
            finally:
                self._kill()

    def _kill(self) -> None:
        if self._closed:
            return
        self._closed = True
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):  # a GPU driver can hold even a killed process
            self._process.wait(DEFAULT_TIMEOUT_S)
        self._resources.close()
