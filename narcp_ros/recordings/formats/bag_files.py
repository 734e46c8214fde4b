"""The messages in MCAP, sqlite and ROS 1 files, in the order they were written.

A cut file lacks the index at its end. So the records are read from the front, in constant memory,
up to the first that is not whole.
"""

import bz2
import io
import shutil
import sqlite3
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from narcp_ros.recordings.log import Log
from narcp_ros.support.errors import first_line, require

MCAP_MAGIC = b"\x89MCAP0\r\n"
SQLITE_MAGIC = b"SQLite format 3\0"
ROS1_MAGIC = b"#ROSBAG V2.0\n"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAGICS = (MCAP_MAGIC, SQLITE_MAGIC, ROS1_MAGIC, ZSTD_MAGIC)
MAX_BAG_BYTES = 64 << 30
MAX_CHUNK_BYTES = 256 << 20
FORMAT_VERSION = 2  # of our own recordings, in an MCAP metadata record; 1 had no progress
METADATA_NAME = "narcp"

_MCAP_RECORD = struct.Struct("<BQ")  # opcode, length
_MCAP_MESSAGE = struct.Struct("<H4xQ8x")  # channel, log time
_ROS1_MESSAGE, _ROS1_BAG, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x03", b"\x05", b"\x07"


@dataclass(frozen=True, eq=False)  # hashed by identity, once or twice for every message
class BagChannel:
    topic: str
    type: str  # as in ROS 2: package/msg/Name
    definition: str  # empty in older sqlite bags
    encoding: str  # cdr or ros1


Message = tuple[BagChannel, int, bytes]  # with its log time in ns


class DamagedError(Exception):
    """A record that cannot be read. What came before it stands."""


def messages(log: Log, path: Path) -> Iterator[Message]:
    """Set the log's format, and warn in it if the file is cut."""
    size = path.stat().st_size
    log.check_size(size, MAX_BAG_BYTES)
    name = "the file" if path == log.path else path.name
    with path.open("rb") as file:
        head = file.read(16)
        if head.startswith(ZSTD_MAGIC):
            yield from _compressed_messages(log, file)
        elif head.startswith(SQLITE_MAGIC):
            log.format = "rosbag2 (sqlite)"
            yield from _sqlite_messages(log, path, name)
        elif head.startswith(MCAP_MAGIC):
            log.format = "rosbag2 (MCAP)"
            yield from _walk(log, _Mcap(log, file, size), name)
        elif head.startswith(ROS1_MAGIC):
            log.format = "ROS 1 bag"
            yield from _walk(log, _Ros1(log, file, size), name)
        else:
            log.warnings.append(f"{name} is empty or is not a bag: read none of its {size:,} bytes")


class _Records:
    """`whole_bytes` follows the walk, for the warning if it stops early."""

    def __init__(self, log: Log, file: BinaryIO, size: int) -> None:
        self.log, self.file, self.size = log, file, size
        self.channels: dict[int, BagChannel] = {}
        self.whole_bytes = 0

    def __iter__(self) -> Iterator[Message]:
        raise NotImplementedError

    def read(self, length: int) -> bytes:
        """As much of the next `length` bytes as there is."""
        length = max(0, min(length, self.size - self.file.tell()))  # the file may be growing
        if length > MAX_CHUNK_BYTES:
            raise DamagedError
        return self.file.read(length)


def _walk(log: Log, records: _Records, name: str) -> Iterator[Message]:
    try:
        yield from records
    except (DamagedError, struct.error, KeyError, UnicodeDecodeError, OverflowError):
        log.warn_cut(records.whole_bytes, records.size, name)


def _expand(data: bytes, compression: str) -> bytes:
    """A chunk's records. A cut chunk gives the blocks that are whole."""
    if compression in ("", "none"):
        return data
    zstandard, lz4 = require("zstandard", "logs"), require("lz4.frame", "logs")
    try:
        if compression == "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(data)
            parts = zip(
                range(MAX_CHUNK_BYTES >> 20), iter(lambda: reader.read(1 << 20), b""), strict=False
            )
            return b"".join(part for _, part in parts)
        decompressor = {"lz4": lz4.LZ4FrameDecompressor, "bz2": bz2.BZ2Decompressor}[compression]
        return bytes(decompressor().decompress(data, MAX_CHUNK_BYTES))
    except (zstandard.ZstdError, RuntimeError, OSError) as error:
        raise DamagedError from error


def _sized(stream: BinaryIO) -> bytes:
    """Bytes that follow their 32-bit length."""
    (length,) = struct.unpack("<I", stream.read(4))
    data = stream.read(min(length, MAX_CHUNK_BYTES))
    if len(data) < length:
        raise DamagedError
    return data


def _ros2_name(type_name: str) -> str:
    return type_name if "/msg/" in type_name else type_name.replace("/", "/msg/", 1)


class _Mcap(_Records):
    def __iter__(self) -> Iterator[Message]:
        mcap = self._mcap = require("mcap.stream_reader", "logs")
        problems = require("mcap.exceptions", "logs").McapError, struct.error
        self._schemas = {0: ("", "")}
        self.file.seek(0)
        reader = mcap.StreamReader(self.file, emit_chunks=True, record_size_limit=MAX_CHUNK_BYTES)
        try:
            for record in reader.records:
                if isinstance(record, mcap.Message):
                    yield self.channels[record.channel_id], record.log_time, record.data
                elif isinstance(record, mcap.Chunk):
                    yield from self._chunk(record, record.uncompressed_crc)
                else:
                    self._declare(record)
                self.whole_bytes = self.file.tell()
        except problems:
            # The library drops a cut chunk whole, and that may be most of a short flight.
            self.file.seek(self.whole_bytes)
            head = self.file.read(_MCAP_RECORD.size)
            opcode, length = _MCAP_RECORD.unpack(head)
            if opcode == mcap.Opcode.CHUNK and self.file.tell() + length > self.size:
                with suppress(*problems):
                    rest = mcap.ReadDataStream(io.BytesIO(self.read(MAX_CHUNK_BYTES)))
                    chunk = mcap.Chunk.read(rest)
                    self.whole_bytes += len(chunk.data) * (not chunk.compression)
                    yield from self._chunk(chunk, checksum=0)
            raise DamagedError from None

    def _chunk(self, chunk: Any, checksum: int) -> Iterator[Message]:
        """Messages are cut out here, because the library takes five times as long over each."""
        data, end, message = (
            _expand(chunk.data, chunk.compression),
            0,
            int(self._mcap.Opcode.MESSAGE),
        )
        if checksum and zlib.crc32(data) != checksum:
            raise DamagedError
        kinds = {
            self._mcap.Opcode.SCHEMA: self._mcap.Schema,
            self._mcap.Opcode.CHANNEL: self._mcap.Channel,
        }
        while end < len(data):
            opcode, length = _MCAP_RECORD.unpack_from(data, end)
            start = end + _MCAP_RECORD.size
            if (end := start + length) > len(data):
                raise DamagedError
            if opcode == message:
                channel, log_time_ns = _MCAP_MESSAGE.unpack_from(data, start)
                yield self.channels[channel], log_time_ns, data[start + _MCAP_MESSAGE.size : end]
            elif opcode in kinds:
                body = self._mcap.ReadDataStream(io.BytesIO(data[start:end]))
                self._declare(kinds[opcode].read(body))

    def _declare(self, record: Any) -> None:
        if isinstance(record, self._mcap.Schema):
            definition = record.data.decode(errors="replace")
            self._schemas[record.id] = (_ros2_name(record.name), definition)
        elif isinstance(record, self._mcap.Channel):
            about = *self._schemas[record.schema_id], record.message_encoding
            self.channels[record.id] = BagChannel(record.topic, *about)
        elif isinstance(record, self._mcap.Metadata) and record.name == METADATA_NAME:
            version = record.metadata["format_version"]
            if version not in map(str, range(1, FORMAT_VERSION + 1)):
                raise self.log.error(
                    f"it has format version {version[:20]!r} and this release reads "
                    f"up to {FORMAT_VERSION}; upgrade narcp_ros."
                )


def _ros1_fields(header: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(header), {}
    while stream.tell() < len(header):
        name, _, value = _sized(stream).partition(b"=")
        fields[name] = value
    return fields


class _Ros1(_Records):
    def __iter__(self) -> Iterator[Message]:
        self.file.seek(len(ROS1_MAGIC))
        index_at = 0
        while self.file.tell() < self.size:
            fields = _ros1_fields(_sized(self.file))
            (length,) = struct.unpack("<I", self.file.read(4))
            data = self.read(length)
            if fields[b"op"] == _ROS1_CHUNK:
                compression = fields[b"compression"].decode()
                self.whole_bytes += len(data) * (compression == "none")
                records = _expand(data, compression)
                stream = io.BytesIO(records)
                while stream.tell() < len(records):
                    yield from self._record(_ros1_fields(_sized(stream)), _sized(stream))
            elif fields[b"op"] == _ROS1_BAG:
                (index_at,) = struct.unpack("<Q", fields[b"index_pos"])
            elif len(data) == length:
                # A killed recorder leaves its last chunk's length at zero: its records come here.
                yield from self._record(fields, data)
            if len(data) < length:
                raise DamagedError
            self.whole_bytes = self.file.tell()
        if not 0 < index_at <= self.size:
            raise DamagedError

    def _record(self, fields: dict[bytes, bytes], data: bytes) -> Iterator[Message]:
        if fields[b"op"] == _ROS1_MESSAGE:
            connection, seconds, ns = struct.unpack("<III", fields[b"conn"] + fields[b"time"])
            yield self.channels[connection], seconds * 10**9 + ns, data
        elif fields[b"op"] == _ROS1_CONNECTION:
            about = _ros1_fields(data)
            self.channels[struct.unpack("<I", fields[b"conn"])[0]] = BagChannel(
                fields[b"topic"].decode(),
                _ros2_name(about[b"type"].decode()),
                about[b"message_definition"].decode(errors="replace"),
                "ros1",
            )


def _compressed_messages(log: Log, file: BinaryIO) -> Iterator[Message]:
    """A bag that was compressed file by file."""
    zstandard = require("zstandard", "logs")
    file.seek(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, Path(file.name).stem)
        with path.open("wb") as plain:
            try:
                for part in zstandard.ZstdDecompressor().read_to_iter(file):
                    plain.write(part)
                    log.check_size(plain.tell(), MAX_BAG_BYTES)
            except zstandard.ZstdError as error:
                log.warnings.append(f"{path.name} is damaged ({first_line(error)})")
        with path.open("rb") as plain:
            if plain.read(len(ZSTD_MAGIC)) == ZSTD_MAGIC:
                raise log.error("it is compressed twice; unpack it first.")
        yield from messages(log, path)


def _sqlite_messages(log: Log, path: Path, name: str) -> Iterator[Message]:
    count = 0
    with tempfile.TemporaryDirectory() as folder:
        address = f"{path.resolve().as_uri()}?immutable=1"
        if (journal := Path(f"{path}-wal")).is_file():
            # Opening a database applies its journal, and a recording is never changed.
            shutil.copyfile(journal, Path(folder, "bag-wal"))
            address = Path(shutil.copyfile(path, Path(folder, "bag"))).as_uri()
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                # Without this, sqlite refuses a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                channels = _sqlite_channels(database)
                rows = database.execute(
                    "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
                )
                for topic, log_time_ns, data in rows:
                    if not (isinstance(data, bytes) and isinstance(log_time_ns, int)):
                        raise DamagedError
                    yield channels[topic], log_time_ns, data
                    count += 1
        except sqlite3.OperationalError as error:
            raise log.error(f"this database is not a bag ({first_line(error)}).") from error
        except (sqlite3.DatabaseError, KeyError, DamagedError):
            log.warnings.append(f"{name} is cut or damaged: read its first {count:,} messages")


def _sqlite_channels(database: sqlite3.Connection) -> dict[int, BagChannel]:
    definitions = {}
    if database.execute("PRAGMA table_info(message_definitions)").fetchall():
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
        definitions = dict(database.execute(query).fetchall())
    topics = database.execute("SELECT id, name, type, serialization_format FROM topics")
    return {
        key: BagChannel(str(topic), str(kind), str(definitions.get(kind, "")), str(encoding))
        for key, topic, kind, encoding in topics.fetchall()
    }


def unpacked(data: bytes) -> bytes:
    """A CDR message, from a bag that may have been compressed message by message."""
    return _expand(data, "zstd") if data.startswith(ZSTD_MAGIC) else data
