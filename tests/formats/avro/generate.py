"""Random writers' schemas, contracts that they fit, and records: well-formed, oddly encoded or damaged."""

import json
import struct
import uuid
from dataclasses import replace
from itertools import count

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import ITEM, MAP_KEY, MAP_VALUE, Field, Kind, Type
from gatekeeper.contract.values.physical_types import PRIMITIVES
from gatekeeper.formats.avro.walker import varint

PLAIN = ["boolean", "long", "double", "bytes", "string"]
LOGICAL = [
    {"type": kind, "logicalType": logical}
    for kind, names in {
        "string": "uuid unheard-of",
        "int": "date time-millis",
        "long": "time-micros timestamp-millis timestamp-micros timestamp-nanos local-timestamp-millis",
    }.items()
    for logical in names.split()
]
ALIKE = {Kind.INT: Kind.LONG, Kind.LONG: Kind.INT, Kind.FLOAT: Kind.DOUBLE, Kind.ENUM: Kind.STRING}
DEFAULTS = {Kind.STRING: "é", Kind.BYTES: "\xff", Kind.DECIMAL: "\xff", Kind.BOOLEAN: True, Kind.DOUBLE: 1.5}
TEXTS = ["", "a", "naïve", "\0", "日本語", "🙂", "x" * 13, "y" * 64, "z" * 70 + "é"]
EDGES = [0, 1, -1, 2, 64, 2**31 - 1, 2**31, -(2**31) - 1, 2**40, 2**63 - 1, -(2**63)]


class Schemas:
    def __init__(self, random):
        self.random, self.numbers, self.finished = random, count(), []

    def record(self, depth=3):
        name = self._name()
        widths = [0, 1, 1, 2, 3, 4] if depth < 3 else range(1, 8)
        fields = [{"name": f"f{index}", "type": self.any(depth - 1)} for index in range(self.random.choice(widths))]
        if self.random.random() < 0.1:
            fields.append({"name": "again", "type": ["null", name]})
        return self._named({"type": "record", "name": name, "fields": fields})

    def any(self, depth):
        roll = self.random.random()
        if roll < 0.03:
            return self.random.choice(["null", ["null"]])
        if roll < 0.1:
            branches = self.random.sample(["null", *PLAIN], 3)
            return [*branches, self.record(0)] if depth > 0 and roll < 0.06 else branches
        one = self._single(depth)
        return self.random.choice([one, one, one, ["null", one], ["null", one], [one, "null"], [one]])

    def _single(self, depth):
        choice = self.random.choice
        match choice(range(12 if depth > 0 else 7)):
            case 0 | 1:
                return choice([*PLAIN, "int", "float"])
            case 2:
                return choice(LOGICAL)
            case 3:
                return self._named({"type": "enum", "name": self._name(), "symbols": list("ABC"[: choice([1, 3])])})
            case 4:
                return self._named({"type": "fixed", "name": self._name(), "size": choice([0, 1, 5, 70])})
            case 5:
                precision = choice([1, 4, 9, 19, 38, 45])
                decimal = {"logicalType": "decimal", "precision": precision, "scale": choice([0, 1, precision])}
                fixed = {"type": "fixed", "name": self._name(), "size": precision // 2 + choice([1, 20])}
                return self._named(fixed | decimal) if choice([0, 1]) else {"type": "bytes"} | decimal
            case 6:
                return choice(self.finished or PLAIN)
            case 7 | 8:
                return self.record(depth)
            case 9 | 10:
                return {"type": "array", "items": self.any(depth - 1)}
        return {"type": "map", "values": self.any(depth - 1)}

    def _name(self):
        return f"{self.random.choice(['a', 'a.b'])}.T{next(self.numbers)}"

    def _named(self, schema):
        self.finished.append(schema["name"])
        return schema


def topic_for(shape, random=None):
    """A contract that the writer fits. Given `random`, it lacks some fields, and has others of its own."""
    return Topic("parcels", "avro", _field(shape, (), (), random), ())


def _field(shape, path, enclosing, random):
    """None for what no contract can describe."""
    branches = [each for each in shape.branches if each.type]
    required = len(branches) == len(shape.branches)
    if len(branches) > 1:
        names = tuple(str(each.type) for each in branches)
        return Field(path, Type(Kind.UNION, symbols=names), required) if set(names) <= PRIMITIVES else None
    if not branches:
        return Field(path, Type(Kind.STRING), required=False)
    (shape,) = branches
    if shape in enclosing or len(path) > 6:
        return None
    type_, children = shape.type, []

    def inner(name, child):
        return _field(child, (*path, name), (*enclosing, shape), random)

    if type_.kind is Kind.RECORD:
        for name, child in shape.children.items():
            if not (random and random.random() < 0.15):
                children.append(inner(name, child))
            if random and random.random() < 0.15 and (absent := inner(f"absent_{name}", child)):
                default = None if random.random() < 0.4 else json.dumps(_default(absent))
                children.append(replace(absent, required=absent.required and bool(default), default_json=default))
        children = list(filter(None, children))
    elif type_.kind is Kind.ARRAY:
        children = [inner(ITEM, shape.contents)]
    elif type_.kind is Kind.MAP:
        children = [Field((*path, MAP_KEY), Type(Kind.STRING)), inner(MAP_VALUE, shape.contents)]
    elif random and type_.kind in ALIKE and random.random() < 0.3:
        type_ = Type(ALIKE[type_.kind])
    return None if None in children else Field(path, type_, required, tuple(children), type_name="Named")


def _default(field):
    match field.type.kind:
        case Kind.RECORD:
            return {child.name: _default(child) for child in field.children}
        case Kind.ARRAY:
            return [_default(field.children[0])]
        case Kind.MAP:
            return {"key": _default(field.children[1])}
        case Kind.ENUM:
            return field.type.symbols[0]
        case Kind.UNION:
            return DEFAULTS.get(Kind(field.type.symbols[0]), 7)
    return DEFAULTS.get(field.type.kind, 7)


def encoded(shape, random, depth=0):
    """A well-formed value, at times with padded numbers and with arrays in several or sized blocks."""
    if not (type_ := shape.type):
        return b""

    def number(value, widest=5):
        data = varint(value)
        if len(data) >= widest or random.random() < 0.9:
            return data
        return data[:-1] + bytes([data[-1] | 0x80]) + b"\x80" * random.randrange(widest - len(data)) + b"\0"

    def sized(data):
        return number(len(data)) + data if shape.size is None else data

    def between(low, high):
        return random.choice([low, high, 0, random.randint(low, high)])

    day = 86_400 * 10 ** min(type_.scale, 9)
    match type_.kind:
        case Kind.RECORD:
            return b"".join(encoded(child, random, depth + 1) for child in shape.children.values())
        case Kind.UNION:
            index = random.randrange(len(shape.branches)) if depth < 8 else 0
            return number(index) + encoded(shape.branches[index], random, depth + 1)
        case Kind.ARRAY | Kind.MAP:
            data = b""
            for _ in range(random.choice([0, 1, 1, 2]) if depth < 6 else 0):
                keys = [sized(random.choice(TEXTS).encode()) for _ in range(random.randint(1, 3))]
                items = b"".join(
                    key * (type_.kind is Kind.MAP) + encoded(shape.contents, random, depth + 1) for key in keys
                )
                data += number(len(keys), 10) + items if random.random() < 0.7 else number(-len(keys)) + sized(items)
            return data + number(0, 10)
        case Kind.STRING:
            return sized(str(uuid.UUID(int=random.getrandbits(128)) if type_.uuid else random.choice(TEXTS)).encode())
        case Kind.BYTES:
            return sized(random.randbytes(random.randrange(20) if shape.size is None else shape.size))
        case Kind.DECIMAL:
            value = between(1 - 10**type_.precision, 10**type_.precision - 1)
            return sized(value.to_bytes(shape.size or value.bit_length() // 8 + random.choice([1, 1, 20]), signed=True))
        case Kind.ENUM:
            return number(random.randrange(len(type_.symbols)))
        case Kind.BOOLEAN:
            return bytes([random.randrange(2)])
        case Kind.FLOAT | Kind.DOUBLE:
            value = random.choice([0.0, -0.0, 0.1, float("nan"), float("inf"), random.uniform(-1e9, 1e9)])
            return struct.pack("<f" if type_.kind is Kind.FLOAT else "<d", value)
        case Kind.INT:
            return number(between(-(2**31), 2**31 - 1))
        case Kind.DATE:
            return number(between(-719_162, 2_932_896))
        case Kind.TIME:
            return number(between(0, day - 1), 5 if type_.scale == 3 else 10)
        case Kind.TIMESTAMP if type_.scale < 9:
            return number(between(-719_162 * day, 2_932_897 * day - 1), 10)
    return number(between(-(2**63), 2**63 - 1), 10)


def mutated(data, random):
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        at = random.randrange(len(data) + 1)
        head, byte, tail = data[:at], data[at : at + 1] or b"\0", data[at + 1 :]
        data = head + random.choice(
            [
                b"",
                tail,
                bytes([byte[0] ^ 1 << random.randrange(8)]) + tail,
                random.randbytes(1) + tail,
                random.randbytes(1) + byte + tail,
                varint(random.choice(EDGES)) + tail,
                bytes([byte[0] | 0x80]) + b"\x80" * random.randrange(11) + b"\0" + tail,
                data[random.randrange(len(data) + 1) :],
            ]
        )
    return data


def miswritten(schema, random):
    """A copy of the schema with one part replaced by something that a lax registry might store."""
    oddities = [None, True, -1, 2**70, 1.5, "", "null", "\ud800", "a.T0", [], [[]], [["long"]], {}, ["long", "long"]]
    if not schema or not isinstance(schema, dict | list) or random.random() < 0.1:
        return random.choice([*oddities, *PLAIN, *LOGICAL])
    copy = schema.copy()
    keys = list(schema) if isinstance(schema, dict) else range(len(schema))
    key = "fields" if "fields" in keys and random.random() < 0.9 else random.choice(keys)
    copy[key] = miswritten(schema[key], random)
    return copy
