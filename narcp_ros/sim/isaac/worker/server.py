"""The worker's side of the conversation."""

from __future__ import annotations

import socket
import sys
import traceback
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from . import protocol
from .protocol import WorkerError, encode, read_message

if TYPE_CHECKING:
    from .scene import IsaacWorld


def main() -> None:
    with socket.socket(fileno=0) as link, suppress(EOFError, ConnectionError):
        link.sendall(encode("hello"))  # before anything that is slow or may be missing
        try:
            _serve(link)
        except (EOFError, ConnectionError):
            raise
        except WorkerError as error:
            link.sendall(encode("error", text=str(error)))
        except Exception as error:
            traceback.print_exc()
            text = (
                f"The Isaac Gym worker failed ({_brief(error)}); set NARCP_ISAAC_LOG to a file "
                "for the details, and run `narcp doctor --sim isaac`."
            )
            link.sendall(encode("error", text=text))


def _serve(link: socket.socket) -> None:
    start = read_message(link.recv)
    with closing(_open_scene(start.fields["gpu"], start.fields["viewer"])) as scene:
        import numpy as np

        from .flight import Formation

        link.sendall(encode("ready"))
        while True:
            request = read_message(link.recv)
            values = np.frombuffer(request.data, "<f8")
            if request.kind == "reset":
                flight = Formation(scene, values.reshape(-1, protocol.RESET_COLUMNS))
                link.sendall(encode("ready"))
            elif request.kind == "step":
                rows = values.reshape(-1, protocol.STEP_COLUMNS)
                states = flight.step(rows, request.fields["periods"])
                link.sendall(encode("states", states.astype("<f8").tobytes()))
            else:
                raise protocol.ProtocolError(f"unknown request {request.kind!r}")


def _open_scene(gpu: bool, viewer: bool) -> IsaacWorld:
    try:
        from .scene import IsaacWorld
    except Exception as error:  # Isaac Gym raises RuntimeError and OSError on import too
        traceback.print_exc()
        raise WorkerError(_import_advice(error, sys.version_info[:2])) from error
    return IsaacWorld(gpu, viewer)


def _import_advice(error: Exception, python: tuple[int, int]) -> str:
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if python > (3, 8):
        return (
            f"{sys.executable} is Python {python[0]}.{python[1]}, and Isaac Gym needs 3.8 or "
            "older; set NARCP_ISAAC_PYTHON to the Python 3.8 that has Isaac Gym."
        )
    if missing == "isaacgym":
        return (
            f"{sys.executable} has no Isaac Gym; download Preview 4 from NVIDIA and run "
            f"`{sys.executable} -m pip install -e isaacgym/python`, or set NARCP_ISAAC_PYTHON "
            "to the Python that has it."
        )
    if missing in ("torch", "numpy"):
        fix = f"run `{sys.executable} -m pip install {missing}`"
    elif "libpython" in str(error):
        fix = "add the folder that holds that library to LD_LIBRARY_PATH"
    else:
        fix = "it needs ninja and a C++ compiler; check that its own examples run"
    return f"Isaac Gym does not load under {sys.executable} ({_brief(error)}); {fix}."


def _brief(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]
