"""Signatures, against ones made here from the MAVLink specification alone."""

import hashlib
import struct
from collections import Counter

import pytest
from test_mavlink_wire import CRC_EXTRA, Pieces, crc, heartbeat

from narcp_ros.bridges.mavlink import messages, signing
from narcp_ros.bridges.mavlink.channel import Channel
from narcp_ros.support.errors import NarcpError

KEY = hashlib.sha256(b"open sesame").digest()


def signed(frame, timestamp, key=KEY):
    body = frame[:2] + b"\1" + frame[3:-2]
    body += struct.pack("<H", crc(body[1:] + bytes([CRC_EXTRA[0]])))
    body += b"\0" + timestamp.to_bytes(6, "little")
    return body + hashlib.sha256(key + body).digest()[:6]


def test_only_fresh_messages_with_our_key_are_heard():
    now, counts = signing.timestamp(), Counter()
    frames = [
        signed(heartbeat(mode=1), now - 100 * 10**5),  # recorded 100 s ago
        signed(heartbeat(mode=2), now),
        signed(heartbeat(mode=2), now),
        heartbeat(mode=3),
        heartbeat(mode=4, version=1),
        signed(heartbeat(mode=5), 2**47, key=bytes(32)),  # its late time must not count
        signed(heartbeat(mode=6), now + 1),
    ]
    channel = Channel(Pieces(frames), counts, KEY)
    assert [message.custom_mode for message, _ in channel.receive(0.0)] == [2, 6]
    assert counts == {"unsigned_messages": 5, "garbage_bytes": 0}


def test_what_is_sent_carries_the_signature_and_a_rising_time():
    wire, sent, before = Pieces([]), [], signing.timestamp()
    wire.write = lambda data, peer: sent.append(data)
    channel = Channel(wire, Counter(), KEY)
    for _ in range(2):
        channel.send(messages.heartbeat(18), 1, 191)
    times = [int.from_bytes(data[-12:-6], "little") for data in sent]
    assert before <= times[0] < times[1]
    assert sent == [signed(data[:-13], time) for data, time in zip(sent, times, strict=True)]


@pytest.mark.parametrize("text", ["open sesame", "\ufeffopen sesame \r\n\r\n", KEY.hex().upper()])
def test_a_key_is_a_passphrase_or_hex_digits(tmp_path, text):
    (tmp_path / "key").write_bytes(text.encode())
    assert signing.read_key(tmp_path / "key") == KEY


@pytest.mark.parametrize("data", [None, b" \n", b"secret\nsecret", b"secret\xff", b"secret" * 200])
def test_a_bad_key_file_is_refused_without_showing_it(tmp_path, data):
    if data:
        (tmp_path / "key").write_bytes(data)
    with pytest.raises(NarcpError, match="64 hex digits") as refusal:
        signing.read_key(tmp_path / "key")
    assert "secret" not in str(refusal.value).replace(str(tmp_path), "")
