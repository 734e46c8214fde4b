"""The messages between client and worker. Standard library only, and no pickle.

A message is a header, a JSON object, and rows of little-endian float64. The header never changes
between versions: b"NRCP", the version (uint16), and the sizes of the other two (uint32 each).

The worker says `hello`, and then answers each request with one message, or with `error {text}`:

    start {gpu, viewer}                          ->  ready
    reset, N rows of RESET_COLUMNS               ->  ready   (the first one fixes N)
    step {periods}, N rows of STEP_COLUMNS       ->  states, N rows of STATES_COLUMNS

A drone's state is 8 columns: position, world velocity, yaw and yaw rate. The client ends the
conversation by closing the socket.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

MAGIC = b"NRCP"
VERSION = 1
HEADER = struct.Struct("<4sHII")
MAX_BYTES = 1 << 20
MAX_ENVIRONMENTS = 4096

RESET_COLUMNS = 17  # pursuer, target, lag factor
STEP_COLUMNS = 15  # the pursuer's command (4), the target's state after the step, wind (3)
STATES_COLUMNS = 16  # pursuer, target


class ProtocolError(Exception):
    """The other side sent what this version does not understand."""


class WorkerError(Exception):
    """One line for the user, naming the cause and the fix."""


class Message(NamedTuple):
    kind: str
    fields: dict[str, Any]
    data: bytes


def encode(kind: str, data: bytes = b"", **fields: object) -> bytes:
    text = json.dumps({"kind": kind, **fields}).encode()
    return HEADER.pack(MAGIC, VERSION, len(text), len(data)) + text + data


def read_message(receive: Callable[[int], bytes]) -> Message:
    """Read one message with the like of `socket.recv`. Raises EOFError at the end."""

    def exactly(size: int) -> bytes:
        data = b""
        while len(data) < size:
            part = receive(size - len(data))
            if not part:
                raise EOFError
            data += part
        return data

    magic, version, text_size, data_size = HEADER.unpack(exactly(HEADER.size))
    if magic != MAGIC:
        raise ProtocolError("does not speak the worker's protocol")
    if version != VERSION:
        raise ProtocolError(f"speaks protocol version {version}, not {VERSION}")
    if text_size + data_size > MAX_BYTES:
        raise ProtocolError(f"sent a message of more than {MAX_BYTES} bytes")
    try:
        fields = json.loads(exactly(text_size))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not isinstance(fields.get("kind"), str):
        raise ProtocolError("sent a damaged message")
    return Message(fields.pop("kind"), fields, exactly(data_size))
