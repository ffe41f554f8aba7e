"""Which schema a record names, and where its body starts."""

from uuid import UUID

import pytest

from gatekeeper.formats.records import UNFRAMED, Records, key_framing

GUID = UUID(int=7)
BODY = b"\x00\x02ab\x00\x00\x00\x00\x00\x00"


def eight(number):
    return number.to_bytes(8, "big", signed=True)


FRAMINGS = {
    "Confluent's prefix": (b"\0\0\0\0\x07" + BODY, {}, 7, 5),
    "a GUID": (b"\x01" + GUID.bytes + BODY, {}, str(GUID), 17),
    "Confluent's header": (BODY, {"__{}_schema_id": b"\x01" + GUID.bytes}, str(GUID), 0),
    "Apicurio's prefix": (b"\0" + eight(300) + BODY, {}, "global-300", 9),
    "Apicurio's prefix and an empty body": (b"\0" + eight(300), {}, "global-300", 9),
    "Apicurio's prefix, cut short": (b"\0" + eight(300)[:-1], {}, 0, 5),
    "the id 0 before a JSON document": (b'\0\0\0\0\0{"id": 1}', {}, 0, 5),
    "a global id wins over what looks like a prefix": (BODY, {"apicurio.{}.globalId": eight(300)}, "global-300", 0),
    "a global id and an empty body": (b"", {"apicurio.{}.globalId": eight(2**40)}, f"global-{2**40}", 0),
    "a content id": (BODY, {"apicurio.{}.contentId": eight(3)}, "content-3", 0),
    "a null header": (b"\0\0\0\0\x07", {"apicurio.{}.globalId": None}, 7, 5),
    "a short header": (BODY, {"apicurio.{}.globalId": b"300"}, UNFRAMED, 0),
    "a negative id": (BODY, {"apicurio.{}.globalId": eight(-1)}, UNFRAMED, 0),
    "the last header": (BODY, {"apicurio.{}.globalId": eight(3), "__{}_schema_id": b"\0\0\0\0\x07"}, 7, 0),
    "none": (b"{}", {"apicurio.{}.encoding": b"BINARY"}, UNFRAMED, 0),
}


@pytest.mark.parametrize(("data", "headers", "schema", "start"), FRAMINGS.values(), ids=FRAMINGS)
def test_keys_and_values_are_framed_alike(data, headers, schema, start):
    own = {side: [(name.format(side), content) for name, content in headers.items()] for side in ("key", "value")}
    records = Records()
    records.append(0, 0, data, data, own["value"] or None)
    assert (records.schemas, records.body_starts) == ([schema], [start])
    assert key_framing(data, own["key"] or None) == (schema, start)


def test_a_keys_header_says_nothing_of_the_value_nor_the_reverse():
    records = Records()
    records.append(0, 0, b"k", b"{}", [("apicurio.key.globalId", eight(1))])
    assert records.schemas == [UNFRAMED]
    assert key_framing(b"k", [("apicurio.value.globalId", eight(1))]) == (UNFRAMED, 0)


def test_a_tombstone_names_no_schema_whatever_its_headers():
    records = Records()
    records.append(0, 0, b"k", None, [("apicurio.value.globalId", eight(1))])
    assert records.schemas == [None]


def test_no_key_of_apicurios_is_taken_for_one_of_confluents():
    records = Records()
    records.append(0, 0, b"\0\0\0\0\x07", b"", [("apicurio.key.globalId", eight(1))])
    records.append(1, 0, b"\0" + eight(1), b"", None)
    records.append(2, 0, b"\0\0\0\0\x08", b"", None)
    assert records.key_schemas([0, 0, 0], left_out=1) == {8}
