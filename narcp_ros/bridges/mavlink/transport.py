"""UDP, TCP and serial connections that never block, and that reopen when they break.

pymavlink's own connections sleep while they reconnect, send to anybody who has ever sent them a
byte, and run a connection string that names a program. None of that may happen in a control loop.
"""

import contextlib
import math
import os
import re
import socket
from collections.abc import Iterator
from typing import Any

from narcp_ros.support.errors import NarcpError, first_line, require

READ_BYTES = 4096
MAX_READS = 64  # in one call, so that a flood cannot starve the time-outs
REOPEN_S = 1.0
DEFAULT_BAUD = 921600
FORMS = "udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or /dev/NAME[,BAUD]"

Peer = tuple[str, int] | None  # who sent a datagram; a stream has only one other end


class Udp:
    """Listens at an address, or sends to it from a port of its own."""

    is_stream = False

    def __init__(self, address: tuple[str, int], listen: bool) -> None:
        self.error = ""
        self._remote = None if listen else address
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        try:
            if listen:
                self._socket.bind(address)
            elif address[0].startswith("127."):
                self._socket.bind(("127.0.0.1", 0))
        except OSError:
            self.close()
            raise

    @property
    def port(self) -> int:
        return int(self._socket.getsockname()[1])

    def read(self, now_s: float) -> Iterator[tuple[bytes, Peer]]:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            for _ in range(MAX_READS):
                yield self._socket.recvfrom(READ_BYTES)

    def write(self, data: bytes, peer: Peer) -> None:
        if address := self._remote or peer:
            try:
                self._socket.sendto(data, address)
                self.error = ""
            except OSError as error:
                self.error = first_line(error)

    def close(self) -> None:
        self._socket.close()


class ByteStream:
    """A byte stream that is opened again a second after any error."""

    is_stream = True

    def __init__(self) -> None:
        self.error = ""
        self._end: Any = None
        self._opened_s = -math.inf

    def _open(self) -> Any:
        raise NotImplementedError

    def _receive(self) -> bytes:
        raise NotImplementedError

    def _send(self, data: bytes) -> None:
        raise NotImplementedError

    def read(self, now_s: float) -> Iterator[tuple[bytes, Peer]]:
        with self._closing_on_error():
            if self._end is None and now_s - self._opened_s >= REOPEN_S:
                self._opened_s = now_s
                self._end = self._open()
            for _ in range(MAX_READS):
                if self._end is None or not (data := self._receive()):
                    return
                self.error = ""
                yield data, None

    def write(self, data: bytes, peer: Peer) -> None:
        # What does not fit is dropped: a setpoint that waited in a queue is worse than none.
        with self._closing_on_error():
            if self._end is not None:
                self._send(data)

    def close(self) -> None:
        if self._end is not None:
            self._end.close()
            self._end = None

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BlockingIOError:
            pass
        except OSError as error:
            self.error = first_line(error)
            self.close()


class Tcp(ByteStream):
    def __init__(self, address: tuple[str, int]) -> None:
        super().__init__()
        self._address = address

    def _open(self) -> socket.socket:
        end = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
        end.setblocking(False)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        end.connect_ex(self._address)  # a failure shows at the next read
        return end

    def _receive(self) -> bytes:
        data: bytes = self._end.recv(READ_BYTES)
        if not data:
            raise ConnectionResetError("The other end closed the connection")
        return data

    def _send(self, data: bytes) -> None:
        self._end.send(data)


class Serial(ByteStream):
    def __init__(self, device: str, baud: int) -> None:
        super().__init__()
        self._serial, self._device, self._baud = require("serial", "mavlink"), device, baud

    def _open(self) -> Any:
        try:
            return self._serial.Serial(self._device, self._baud, timeout=0, exclusive=True)
        except ValueError as error:  # a rate that the device refuses
            raise OSError(str(error)) from error

    def _receive(self) -> bytes:
        data: bytes = self._end.read(READ_BYTES)
        return data

    def _send(self, data: bytes) -> None:
        os.write(self._end.fileno(), data)  # pyserial's write spins while the port is full


Transport = Udp | ByteStream


def connect(connection: str) -> Transport:
    """Open a connection string in pymavlink's notation."""
    text = connection.strip()
    if device := re.fullmatch(r"(/[^,]+)(?:,\s*([1-9]\d{2,6}))?", text):
        return Serial(device[1], int(device[2] or DEFAULT_BAUD))
    network = re.fullmatch(r"(udp|udpin|udpout|tcp):([\w.-]+):(\d{1,5})", text, re.IGNORECASE)
    if network is None or not 0 < int(network[3]) < 2**16:
        raise NarcpError(f"Cannot read the connection {connection[:80]!r}; write {FORMS}.")
    kind = network[1].lower()
    try:
        address = socket.gethostbyname(network[2]), int(network[3])
        return Tcp(address) if kind == "tcp" else Udp(address, listen=kind != "udpout")
    except (OSError, UnicodeError) as error:
        raise NarcpError(
            f"Cannot open {text} ({first_line(error)}); check the address, and that no other "
            "program, such as MAVROS or a ground station, has the port."
        ) from error
