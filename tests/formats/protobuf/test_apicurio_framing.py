"""Apicurio's serializer names the message. The first four records are as its version 2.6.13 wrote them."""

import pytest

from gatekeeper.formats.protobuf.format import FORMAT
from gatekeeper.formats.records import Records

WRITER = FORMAT.parse_schema(
    'syntax = "proto3"; package shop; message Placed { string id = 1; } message Paid { string id = 1; }', None
)
ID = (5).to_bytes(8, "big")


def named(message):
    return [("apicurio.value.globalId", ID), ("apicurio.protobuf.type", message)]


CASES = [
    (b"\n\x03abc", named(b"Paid"), "shop.Paid", b"\n\x03abc"),
    (b"", named(b"Paid"), "shop.Paid", b""),
    (b"\0" + ID + b"\x06\n\x04Paid\n\x03abc", None, "shop.Paid", b"\n\x03abc"),
    (b"\0" + ID + b"\x06\n\x04Paid", None, "shop.Paid", b""),
    (b"\0" + ID[4:] + b"\x08\n\x06Placed\n\x01a", None, "shop.Placed", b"\n\x01a"),
    (b"\0" + ID + b"\x06\n\x04Lost\n\x03abc", None, "", None),
    (b"\n\x03abc", named(b"Lost"), "", None),
]


@pytest.mark.parametrize("step", [1, -1])
def test_each_record_is_read_as_the_message_that_it_names(step):
    records, cases, found = Records(), CASES[::step], {}
    for value, headers, *_ in cases:
        records.append(0, 0, None, value, headers)
    for branch, rows in FORMAT.split(WRITER, records, list(range(len(cases)))):
        for row in rows:
            body = records.values[row][records.body_starts[row] + branch.prefix_bytes :]
            found[row] = (branch.full_name, None if branch.is_malformed else body)
    assert found == {row: case[2:] for row, case in enumerate(cases)}
