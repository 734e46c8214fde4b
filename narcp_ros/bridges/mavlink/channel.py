"""MAVLink messages over a transport. pymavlink packs, unpacks and checks them."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from narcp_ros.bridges.mavlink import signing
from narcp_ros.bridges.mavlink.transport import Peer, Transport
from narcp_ros.support.errors import require

# The common messages, and ArduPilot's own: its estimator reports in one of those.
mav: Any = require("pymavlink.dialects.v20.ardupilotmega", "mavlink")

V1_START, V2_START = 0xFE, 0xFD
_START = re.compile(b"[\xfd\xfe]")
MAX_GARBAGE_BYTES = 8192  # in one call, so that a flood cannot starve the time-outs


class Channel:
    """Reads MAVLink 1 and 2, and writes MAVLink 2. Counts what is not MAVLink in `counts`.

    With a `key` it signs what it writes, and drops what is not signed with it or was heard before.
    """

    def __init__(
        self, transport: Transport, counts: Counter[str], key: bytes | None = None
    ) -> None:
        self.transport, self._counts = transport, counts
        self.unsigned_at_s = -math.inf  # when a message was last dropped for its signature
        self._codec = mav.MAVLink(None)
        self.sign_with(key)
        self._sequence: Counter[tuple[int, int]] = Counter()
        self._rest = b""
        self._senders: set[bytes] = set()  # system and component
        counts["garbage_bytes"] += 0

    def sign_with(self, key: bytes | None) -> None:
        state = self._codec.signing
        state.secret_key, state.sign_outgoing = key, key is not None
        state.timestamp = signing.timestamp()
        state.allow_unsigned_callback = lambda codec, message_id: True  # `receive` judges them
        if key:
            self._counts["unsigned_messages"] += 0

    def send(self, message: Any, system: int, component: int, peer: Peer = None) -> None:
        codec = self._codec
        codec.srcSystem, codec.srcComponent = system, component
        codec.seq = self._sequence[system, component] % 256
        self._sequence[system, component] += 1
        codec.signing.timestamp = max(codec.signing.timestamp, signing.timestamp())
        self.transport.write(message.pack(codec), peer)

    def receive(self, now_s: float) -> Iterator[tuple[Any, Peer]]:
        garbage_before = self._counts["garbage_bytes"]
        for data, peer in self.transport.read(now_s):
            for message in self._split(self._rest + data):
                if message.get_signed() or not self._codec.signing.secret_key:
                    yield message, peer
                elif message.get_type() != "RADIO_STATUS":  # a radio adds these, and has no key
                    self._counts["unsigned_messages"] += 1
                    self.unsigned_at_s = now_s
            if self._counts["garbage_bytes"] - garbage_before > MAX_GARBAGE_BYTES:
                return

    def _split(self, data: bytes) -> Iterator[Any]:
        """After a false start, look again from the next byte.

        pymavlink's parser skips the whole length that garbage claims, good frames included.
        """
        self._rest, at = b"", 0
        while found := _START.search(data, at):
            start = found.start()
            self._counts["garbage_bytes"] += start - at
            end = start + _frame_length(data[start : start + 3])
            if end > len(data) and self.transport.is_stream:
                self._rest = data[start:]
                return
            message = self._decode(data, start, end)
            if message is None:
                self._counts["garbage_bytes"] += 1
                at = start + 1
            else:
                at = end
                if message.get_msgId() >= 0:
                    yield message
        self._counts["garbage_bytes"] += len(data) - at

    def _decode(self, data: bytes, start: int, end: int) -> Any:
        if end > len(data) or (data[start] == V2_START and data[start + 2] > 1):
            return None
        newest = dict(self._codec.signing.stream_timestamps)
        try:
            message = self._codec.decode(bytearray(data[start:end]))
        except mav.MAVError:
            return None
        if not message.get_signed():
            # pymavlink notes a timestamp before it checks the signature, so one message with a
            # wrong key and a late time would shut the real sender out.
            self._codec.signing.stream_timestamps = newest
        at = start + (5 if data[start] == V2_START else 3)
        sender = data[at : at + 2]
        if isinstance(message, mav.MAVLink_unknown):
            # Another dialect's checksum cannot be checked, so only a known sender is believed.
            return message if sender in self._senders else None
        self._senders.add(sender)
        return message


def _frame_length(head: bytes) -> int:
    """From a frame's first three bytes: start, payload length and, in MAVLink 2, flags."""
    if len(head) < 3:
        return 8
    if head[0] == V1_START:
        return 8 + head[1]
    return 12 + head[1] + (13 if head[2] & mav.MAVLINK_IFLAG_SIGNED else 0)
