"""A bare Produce request, for records that Kafka accepts and the Python client can't send."""

import socket
import struct

from gatekeeper.formats.avro.walker import varint

_PRODUCE, _VERSION = 0, 3


def produce_raw(address, topic, value, *, timestamp, headers=(), partition=0):
    """Header names are bytes. Returns the broker's error code, which is 0 once the record is stored."""
    batch = _batch(value, timestamp, headers)
    request = b"".join(
        (
            struct.pack(">hhih", _PRODUCE, _VERSION, 1, -1),  # Then a correlation id, and no client id.
            struct.pack(">hhi", -1, -1, 30_000),  # No transaction, acks from all, a timeout.
            struct.pack(">ih", 1, len(topic)) + topic.encode(),
            struct.pack(">iii", 1, partition, len(batch)) + batch,
        )
    )
    host, _, port = address.rpartition(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection, connection.makefile("rb") as replies:
        connection.sendall(struct.pack(">i", len(request)) + request)
        reply = replies.read(int.from_bytes(replies.read(4)))
    return struct.unpack_from(f">iih{len(topic)}siih", reply)[-1]


def _batch(value, timestamp, headers):
    pairs = b"".join(_sized(name) + _sized(content) for name, content in headers)
    record = bytes(3) + _sized(None) + _sized(value) + varint(len(headers)) + pairs
    checked = struct.pack(">hiqqqhii", 0, 0, timestamp, timestamp, -1, -1, -1, 1) + _sized(record)
    rest = struct.pack(">ibI", -1, 2, _crc32c(checked)) + checked
    return struct.pack(">qi", 0, len(rest)) + rest


def _sized(data):
    return varint(-1) if data is None else varint(len(data)) + data


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF
