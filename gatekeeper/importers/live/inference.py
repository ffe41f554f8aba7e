"""JSON documents to the properties that all of them fit."""

import re
from collections import Counter
from decimal import Decimal

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.fields import ITEM, MAP_KEY, MAP_VALUE, MAX_LEVELS, Kind, Path, Type, show_path
from gatekeeper.contract.values.string_formats import STRING_FORMATS
from gatekeeper.formats.json.scalars import scalar
from gatekeeper.importers.draft import Element, Remarked, is_nameable, typed
from gatekeeper.importers.live.heuristics import is_data

_MAX_FIELDS = 500
_SPARSE_FIELDS = 20
_MIN_UUIDS = 30
_UUID = re.compile(STRING_FORMATS["uuid"])

# By Python type, narrowest first: the service's own readers decide what a value can be.
_READERS = {
    bool: {"boolean": scalar(Type(Kind.BOOLEAN))},
    int: {"long": scalar(Type(Kind.LONG)), "double": scalar(Type(Kind.DOUBLE))},
    Decimal: {"double": scalar(Type(Kind.DOUBLE))},
    str: {
        "timestamp": scalar(Type(Kind.TIMESTAMP, 3)),
        "date": scalar(Type(Kind.DATE)),
        "string": scalar(Type(Kind.STRING)),
    },
}
_TEXTS = {"string", "uuid", "timestamp", "date"}
_SPELLINGS = {"long": ("integer", "bigint"), "double": ("number", ""), "uuid": ("string", "uuid")}


class Seen:
    """What stood at one place in the documents."""

    def __init__(self, place: Place | None = None, *, is_classified: bool = False) -> None:
        """`place` is what the registered versions have here. Within a classified one, other keys are its values."""
        self._place = place or Place((), is_guarded=False)
        fields = (*self._place.fields, *self._place.child(MAP_KEY).fields)
        self._is_classified = is_classified or any(field.hidden for field in fields)
        self.kinds: Counter[str] = Counter()
        self.members: dict[str, Seen] = {}
        self.items: Seen | None = None
        self.others: Seen | None = None
        """The values under keys that are data. Those keys are not kept."""

    def add(self, value: object) -> None:
        self.kinds[_kind(value)] += 1
        if isinstance(value, list):
            for item in value:
                self.items = self.items or self._within(ITEM)
                self.items.add(item)
        elif isinstance(value, dict):
            for name, member in value.items():
                self._member(name).add(member)

    def merge(self, other: "Seen") -> None:
        self.kinds += other.kinds
        for name, member in other.members.items():
            self._member(name).merge(member)
        if other.items:
            self.items = self.items or Seen()
            self.items.merge(other.items)
        if other.others:
            self.others = self.others or Seen()
            self.others.merge(other.others)

    @property
    def is_map(self) -> bool:
        """Keys are data when some look so, or when there are many and nearly all are rare."""
        rare = sum(10 * member.kinds.total() < self.kinds["object"] for member in self.members.values())
        if self.others and self.others.kinds.total() >= sum(each.kinds.total() for each in self.members.values()):
            return True
        return rare > _SPARSE_FIELDS and 10 * rare > 9 * len(self.members)

    def _member(self, name: str) -> "Seen":
        if name in self.members:
            return self.members[name]
        is_value = self._is_classified and not self._place.child(name).fields
        if is_value or is_data(name) or len(self.members) >= _MAX_FIELDS:
            self.others = self.others or self._within(MAP_VALUE)
            return self.others
        return self.members.setdefault(name, self._within(MAP_VALUE if self._place.is_map else name))

    def _within(self, step: str) -> "Seen":
        return Seen(self._place.child(step), is_classified=self._is_classified)


def _kind(value: object) -> str:
    if value is None or isinstance(value, list | dict):
        return "null" if value is None else "array" if isinstance(value, list) else "object"
    for kind, reader in _READERS[type(value)].items():
        try:
            reader.encode(value)
        except ValueError:
            continue
        return "uuid" if kind == "string" and _UUID.fullmatch(str(value)) else kind
    return "unreadable"


def properties(seen: Seen, left_out: list[str], path: Path = ()) -> list[Element]:
    """None is required, as a sample can't show that. A field that gets no type is named in `left_out`."""
    found = []
    if seen.others:
        cause = (
            "come after its first fields"
            if len(seen.members) >= _MAX_FIELDS
            else "look like data, not like names of fields"
        )
        left_out.append(f"Keys of {show_path(path) or 'the document'} that {cause}.")
    for name, member in seen.members.items():
        if not is_nameable(name):
            left_out.append(f"The field {show_path((*path, name))!r}: a contract can't use that name.")
        elif keys := _typed(member, left_out, (*path, name)):
            element = {"name": name} | keys
            found.append(Remarked(element, keys.remark) if isinstance(keys, Remarked) else element)
    return found


def _typed(seen: Seen, left_out: list[str], path: Path) -> Element | None:
    kinds = _widened(seen.kinds)
    if len(path) > MAX_LEVELS:
        reason = "it nests too deeply"
    elif not kinds:
        reason = "it was always null, so its type is unknown"
    elif "unreadable" in kinds:
        reason = "some of its values fit no type"
    elif len(kinds) > 1 and kinds.keys() & {"object", "array"}:
        reason = f"its type varies ({_mixture(kinds)})"
    elif len(kinds) > 1:
        hint = {"property": "avroType", "value": f"union<{','.join(sorted(kinds))}>"}
        logical = _spelled(kinds.most_common()[0][0])["logicalType"]
        remark = f"Its type varies ({_mixture(kinds)}). Remove avroType to allow only the commonest."
        return Remarked({"logicalType": logical, "customProperties": [hint]}, remark)
    elif not kinds.keys() & {"object", "array"}:
        return _spelled(*kinds)
    elif seen.items or seen.members or seen.others:
        return _container(seen, left_out, path)
    else:
        reason = "it was always empty, so its contents are unknown"
    left_out.append(f"The field {show_path(path)}: {reason}.")
    return None


def _container(seen: Seen, left_out: list[str], path: Path) -> Element | None:
    if seen.items:
        items = _contents(seen.items, left_out, (*path, ITEM))
        return items and {"logicalType": "array", "items": items}
    if not seen.is_map:
        members = properties(seen, left_out, path)
        return {"logicalType": "object", "properties": members} if members else None
    merged = Seen()
    for member in filter(None, (seen.others, *seen.members.values())):
        merged.merge(member)
    values = _contents(merged, left_out, (*path, MAP_VALUE))
    return values and {"logicalType": "map", "map": {"key": _spelled("string"), "value": values}}


def _contents(seen: Seen, left_out: list[str], path: Path) -> Element | None:
    keys = _typed(seen, left_out, path)
    if keys and seen.kinds["null"]:
        keys["required"] = False
    return keys


def _widened(kinds: Counter[str]) -> Counter[str]:
    """Integers among fractions are numbers, and times or uuids among other text are strings."""
    present = kinds.keys() - {"null"}
    wider = {"long": "double"} if "double" in present else {}
    if (len(present) > 1 and present & _TEXTS) or 0 < kinds["uuid"] < _MIN_UUIDS:
        wider |= dict.fromkeys(_TEXTS, "string")
    widened: Counter[str] = Counter()
    for kind in sorted(present):
        widened[wider.get(kind, kind)] += kinds[kind]
    return widened


def _spelled(kind: str) -> Element:
    return typed(*_SPELLINGS.get(kind, (kind, "")))


def _mixture(kinds: Counter[str]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
