import io
import random
from contextlib import suppress

import pytest

from narcp_ros.sim.isaac.worker import protocol
from narcp_ros.sim.isaac.worker.protocol import ProtocolError, encode, read_message

VERSION_1 = (
    b'NRCP\x01\x00\x1f\x00\x00\x00\x08\x00\x00\x00{"kind": "step", "periods": 10}'
    b"\x00\x00\x00\x00\x00\x00\xf0\x3f"
)


def test_version_1_byte_for_byte_even_when_it_trickles_in():
    stream = io.BytesIO(VERSION_1)
    message = read_message(lambda size: stream.read(1))
    assert message == ("step", {"periods": 10}, VERSION_1[-8:])
    assert encode("step", message.data, periods=10) == VERSION_1


def test_every_cut_message_is_an_end_of_file():
    for size in range(len(VERSION_1)):
        with pytest.raises(EOFError):
            read_message(io.BytesIO(VERSION_1[:size]).read)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Welcome to this environment", "does not speak"),
        (protocol.HEADER.pack(b"NRCP", 1, 2, 2**32 - 1), "more than"),
        (protocol.HEADER.pack(b"NRCP", 1, 2, 0) + b"[]", "damaged"),
    ],
)
def test_refuses_what_is_not_a_message(data, cause):
    with pytest.raises(ProtocolError, match=cause):
        read_message(io.BytesIO(data).read)


def test_damage_raises_only_the_protocols_own_errors():
    rng = random.Random(0)
    for _ in range(2000):
        data = bytearray(VERSION_1)
        data[rng.randrange(len(data))] = rng.randrange(256)
        with suppress(ProtocolError, EOFError):
            assert isinstance(read_message(io.BytesIO(data).read).kind, str)


def test_the_largest_batch_fits_in_a_message():
    data = bytes(8 * protocol.MAX_ENVIRONMENTS * protocol.RESET_COLUMNS)
    assert read_message(io.BytesIO(encode("reset", data)).read).data == data
