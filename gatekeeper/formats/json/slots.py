"""A contract's fields, as JSON documents are read by them.

Compiled by mypyc where a compiler exists, so that compiled code reads them quickly.
"""

import json
from collections import Counter
from typing import Any, Final

from mypy_extensions import i64

from gatekeeper.contract.model.contract import Envelope
from gatekeeper.contract.model.fields import (
    CONTAINERS,
    INTEGERS,
    MAX_COMPARABLE_PRECISION,
    TIMES,
    UNLISTED,
    Field,
    Kind,
    Path,
    Type,
    is_repeated,
)
from gatekeeper.formats.json.connect_values import connect_scalar
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.json.scalars import Canonical, Count, Moment, ScalarEncoder, number, scalar, sized
from gatekeeper.formats.json.wrapper import Part, inner_parts, part_for
from gatekeeper.formats.lenient import roomy

NULL: Final = b"\0"
PRESENT: Final = b"\2"
END: Final = b"\0"

# The values whose usual spelling the scanner writes by itself. It gives any other to the slot's encoder.
NO_SHORTCUT: Final = 0
TEXT: Final = 1
BOOLEAN: Final = 2
INTEGER: Final = 3
DOUBLE: Final = 4
DECIMAL: Final = 5
TIMESTAMP: Final = 6


class Slot:
    def __init__(self, stated: Field, elsewhere: frozenset[Path], envelope: Envelope, part: Part) -> None:
        """`part` is what a wrapper's schema says of the field."""
        self.name = stated.name if stated.path else ""
        self.aliases = list(stated.aliases)
        type_ = roomy(stated.type)
        self.kind = type_.kind
        self.is_record = self.kind is Kind.RECORD
        self.is_array = self.kind is Kind.ARRAY
        self.has_prefix = self.kind is not Kind.UNION
        self.prefix = PRESENT if self.has_prefix else b""
        self.scalar: ScalarEncoder | None = None
        if self.kind in TIMES:
            self.scalar = Count(type_, stated.epoch) if stated.epoch else Moment(stated)
        elif type_.json and is_repeated(stated.path):  # Elsewhere it may be a key, whose stored text must not change.
            self.scalar = Canonical()
        elif self.kind not in CONTAINERS:
            self.scalar = scalar(type_)
        plain = self.scalar
        if self.scalar is not None and envelope is not Envelope.NONE:
            self.scalar = connect_scalar(stated, self.scalar, part, is_debezium=envelope is Envelope.DEBEZIUM)
        parts = inner_parts(part)
        self.children = [
            Slot(child, elsewhere, envelope, part_for(child, parts))
            for child in stated.children
            if child.name != UNLISTED
        ]
        self.is_envelope = envelope is Envelope.DEBEZIUM and not stated.path
        self.keeps_unlisted = UNLISTED in stated.by_name
        self.known = {name for child in self.children for name in (child.name, *child.aliases)}
        self.declared = self.known | {
            path[-1] for path in elsewhere if self.is_record and path and path[:-1] == stated.path
        }
        self.hides_names = any(field.hidden for field in stated.walk())
        self.default = self.encoded(json.loads(stated.default_json or "null"))

        # The rest is the scanner's.
        self.shortcut: i64 = _shortcut(stated, type_) if self.scalar is plain else NO_SHORTCUT
        self.scale: i64 = type_.scale
        self.high: i64 = 2**31 - 1 if self.kind is Kind.INT else 2**63 - 1
        self.low: i64 = -self.high
        if isinstance(self.scalar, Count):
            self.shortcut, self.low, self.high = INTEGER, self.scalar.low, self.scalar.high
        self.quoted = json.dumps(self.name).encode()
        uses = Counter([name for child in self.children for name in (child.name, *child.aliases)])
        self.by_name = {name: it for it in self.children for name in (it.name, *it.aliases) if uses[name] == 1}
        # A document's members mostly come in the contract's order.
        self.first: Slot | None = None
        self.following: Slot | None = None
        for child in reversed([each for each in self.children if each.name in self.by_name]):
            child.following, self.first = self.first, child
        # Its place among what its parent has gathered.
        self.start: i64 = -1
        self.end: i64 = 0

    def encoded(self, default: Any) -> bytes:
        """Takes a value as Avro spells a default."""
        if default is None:
            return NULL
        if self.is_record:
            return (
                PRESENT
                + b"".join([child.encoded(default.get(child.name)) for child in self.children])
                + NULL * self.keeps_unlisted
            )
        if self.scalar is None:
            inner = self.children[-1]
            items = [
                inner.encoded(each) if self.is_array else sized(each.encode()) + inner.encoded(default[each])
                for each in default
            ]
            return PRESENT + (number(len(items)) if items else b"") + b"".join(items) + END
        if self.kind in TIMES:
            return PRESENT + number(default)
        if isinstance(default, str) and self.kind is not Kind.OPAQUE:
            return PRESENT + sized(default.encode("utf-8" if self.kind is Kind.STRING else "latin-1"))
        return self.prefix + self.scalar.encode(parse_document(json.dumps(default).encode()))


def _shortcut(field: Field, type_: Type) -> int:
    kind = type_.kind
    if kind is Kind.TIMESTAMP:
        return NO_SHORTCUT if type_.local or field.time_format else TIMESTAMP
    if type_.json or (kind is Kind.DECIMAL and not 0 <= type_.scale <= MAX_COMPARABLE_PRECISION):
        return NO_SHORTCUT
    plain = {Kind.STRING: TEXT, Kind.BOOLEAN: BOOLEAN, Kind.DOUBLE: DOUBLE, Kind.DECIMAL: DECIMAL}
    return INTEGER if kind in INTEGERS else plain.get(kind, NO_SHORTCUT)
