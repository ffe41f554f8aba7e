"""All that a schema says of the value at one place, gathered from `$ref`, `allOf` and nullable choices.

Whatever is not understood is left aside, and named. So a shape allows at least the values that its schema does.
"""

from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from functools import reduce
from typing import Any

from gatekeeper.contract.odcs.fields.personal import mark, marked
from gatekeeper.importers.json_schema.source import Schema, SchemaSource

Part = dict[str, Any]

ANY = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
"""`number` stands for those with a fraction."""
CHOICES = ("oneOf", "anyOf")

_NUMBER = (int, Decimal)
_SCHEMA = (dict, bool)
# The kind of value that each keyword is about, and what it may be set to.
_KEYWORDS: dict[str, tuple[str, tuple[type, ...]]] = {
    **dict.fromkeys(("minimum", "maximum", "multipleOf"), ("number", _NUMBER)),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), ("number", (*_NUMBER, bool))),
    **dict.fromkeys(("minLength", "maxLength"), ("string", _NUMBER)),
    **dict.fromkeys(("minItems", "maxItems"), ("array", _NUMBER)),
    **dict.fromkeys(("minProperties", "maxProperties"), ("object", _NUMBER)),
    **dict.fromkeys(("properties", "patternProperties"), ("object", (dict,))),
    **dict.fromkeys(("additionalProperties", "propertyNames"), ("object", _SCHEMA)),
    **dict.fromkeys(("title", "description", "format"), ("", (str,))),
    **dict.fromkeys(("enum", "examples", "allOf", *CHOICES), ("", (list,))),
    "pattern": ("string", (str,)),
    "items": ("array", (*_SCHEMA, list)),
    "uniqueItems": ("array", (bool,)),
    "required": ("object", (list,)),
    "deprecated": ("", (bool,)),
}
_NO_PROMISE = frozenset("$schema $id id $anchor $comment $defs definitions".split())
_FOR_PEOPLE = frozenset({"title", "description", "examples", "deprecated", "default"})
_NO_MARK = _KEYWORDS.keys() | _NO_PROMISE | _FOR_PEOPLE | {"const", "type", "$ref", "not", "if", "then", "else"}


class Shape:
    def __init__(
        self, source: SchemaSource, schemas: Iterable[Any], made: frozenset[tuple[int, str]] = frozenset()
    ) -> None:
        """`made` holds the choices that led here, by their part's id and their keyword."""
        self._source, self._made = source, made
        self.parts: list[Part] = []
        self.kinds = ANY
        self.values: list[Any] | None = None
        """The only ones allowed, where they are listed."""
        self.choices: list[tuple[Part, str, list[Schema]]] = []
        """Each `oneOf` or `anyOf` that leaves several branches beside null."""
        self._met: set[int] = set()
        self._taken = set(_NO_PROMISE)
        self._lost: list[str] = []
        for each in schemas:
            self._gather(each)
        for part in list(self.parts):
            for keyword in CHOICES:
                if is_sound(part, keyword) and (id(part), keyword) not in made:
                    self._choose(part, keyword)
        if self.values is not None:
            self.values = [each for each in self.values if kind_of(each) in self.kinds]
            self.kinds &= {kind_of(each) for each in self.values}

    @property
    def implied_kinds(self) -> set[str]:
        """Those that its keywords are about."""
        about = {_KEYWORDS[key][0] for part in self.parts for key in part if key in _KEYWORDS and is_sound(part, key)}
        return about - {""}

    def holders(self, keyword: str) -> list[Part]:
        """The parts that have the keyword, which now counts as carried over."""
        self._taken.add(keyword)
        return [part for part in self.parts if is_sound(part, keyword)]

    def take(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.holders(keyword)]

    def has(self, *keywords: str) -> bool:
        return any(is_sound(part, keyword) for part in self.parts for keyword in keywords)

    def classification(self) -> str:
        marks = [each for part in self.parts for each in marks_of(part)]
        self._taken |= {key for key, found in marks if found and key.startswith(("x-", "confluent:"))}
        return reduce(mark, (found for _, found in marks), "")

    def rest(self) -> Iterator[str]:
        """What was not carried over, each as a sentence with `{}` for the place."""
        yield from self._lost
        yield from (f"The {keyword} of {{}}: a contract can't choose between shapes." for _, keyword, _ in self.choices)
        kinds = self.kinds | ({"number"} if "integer" in self.kinds else set())
        for part in self.parts:
            for keyword in part:
                if keyword in _KEYWORDS and not is_sound(part, keyword):
                    yield f"The keyword {keyword} of {{}}: its value is not one that JSON Schema allows."
                elif keyword not in self._taken and _KEYWORDS.get(keyword, ("",))[0] in {"", *kinds}:
                    yield f"The keyword {_literal(keyword)} of {{}}."

    def _gather(self, schema: Any) -> None:
        self._source.spend(1 + len(schema) // 4 if isinstance(schema, dict) else 1)
        if not isinstance(schema, dict):
            self.kinds = frozenset() if schema is False else self.kinds
            self._lost += [] if isinstance(schema, bool) else ["What stands for the schema of {}: it is not one."]
            return
        if id(schema) in self._met:
            return
        self._met.add(id(schema))
        self._taken |= {"$ref", "type", "nullable", "enum", "allOf", *CHOICES}
        own = self._beside_reference(schema) if "$ref" in schema else schema
        self.parts.append(own)
        self._restrict(own)
        if "$ref" in schema and (target := self._source.target(schema)) is not None:
            self._gather(target)
        elif "$ref" in schema:
            self._lost.append(f"The $ref {_literal(schema['$ref'])} of {{}}: it leads outside this schema, or nowhere.")
        for each in own["allOf"] if is_sound(own, "allOf") else ():
            self._gather(each)

    def _beside_reference(self, schema: Part) -> Part:
        if self._source.reads_beside_ref:
            return schema
        ignored = [key for key in schema if key not in _FOR_PEOPLE and (key in _KEYWORDS or key in ("type", "const"))]
        self._lost += [
            f"The keyword {key} of {{}}: beside a $ref, only drafts from 2019 on read it." for key in ignored
        ]
        return {key: value for key, value in schema.items() if key not in ignored}

    def _restrict(self, part: Part) -> None:
        if "type" in part:
            stated = part["type"] if isinstance(part["type"], list) else [part["type"]]
            names = {"null" if each is None else str(each) for each in stated}  # YAML's null, left unquoted.
            if names <= ANY:
                implied = {"integer"} if "number" in names else set()
                self.kinds &= names | implied | ({"null"} if part.get("nullable") is True else set())  # OpenAPI's.
            else:
                self._lost.append("The type of {}: JSON Schema has no such type.")
        if is_sound(part, "enum"):
            self._allow(part["enum"])
        if "const" in part and not self._source.is_draft_4:
            self._taken.add("const")
            self._allow([part["const"]])

    def _allow(self, values: Collection[Any]) -> None:
        self._source.spend(len(values) // 10)
        allowed = {_identity(each): each for each in values}
        before = allowed.values() if self.values is None else self.values
        self.values = [each for each in before if _identity(each) in allowed]

    def _choose(self, holder: Part, keyword: str) -> None:
        made = self._made | {(id(holder), keyword)}
        shapes = [(each, Shape(self._source, [each], made)) for each in holder[keyword]]
        self.kinds &= {kind for _, shape in shapes for kind in shape.kinds}
        live = [(each, shape) for each, shape in shapes if shape.kinds & self.kinds - {"null"}]
        if all(shape.values is not None for _, shape in live):
            self._allow([None, *(value for _, shape in shapes for value in shape.values or ())])
        if len(live) == 1:
            self._adopt(live[0][1])
        elif not all(shape._is_bare() for _, shape in live) or _mixes_lists([shape for _, shape in live]):
            self.choices.append((holder, keyword, [each for each, _ in live]))
            return
        if keyword == "oneOf" and _overlap([shape for _, shape in shapes], self.kinds):
            self._lost.append("That {} must fit only one branch of its oneOf.")

    def _adopt(self, branch: "Shape") -> None:
        """Every value but null must fit it."""
        self.parts += [part for part in branch.parts if id(part) not in self._met]
        self._met |= branch._met
        self._taken |= branch._taken
        self._lost += branch._lost
        self.choices += branch.choices
        if branch.values is not None:
            self._allow([None, *branch.values])

    def _is_bare(self) -> bool:
        """Whether its kinds and values are all that it promises."""
        said = {key for part in self.parts for key in part} - self._taken - _FOR_PEOPLE
        return not said and not self._lost and not self.choices


def is_sound(part: Part, keyword: str) -> bool:
    return keyword in part and (keyword not in _KEYWORDS or type(part[keyword]) in _KEYWORDS[keyword][1])


def marks_of(part: Part) -> list[tuple[str, str]]:
    """A vendor's keywords, such as `confluent:tags` or `x-pii`, each with the classification that it gives."""
    return [(key, marked(key, value)) for key, value in part.items() if key not in _NO_MARK]


def kind_of(value: object) -> str:
    if isinstance(value, Decimal):
        return "integer" if value == value.to_integral_value() else "number"
    names = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "null")


def _identity(value: Any) -> object:
    """Python takes true for 1. Containers are never compared, so any two may be equal."""
    return kind_of(value), None if isinstance(value, dict | list) else value


def _mixes_lists(shapes: list[Shape]) -> bool:
    return len({shape.values is None for shape in shapes}) > 1


def _overlap(shapes: list[Shape], kinds: frozenset[str]) -> bool:
    whole = [kind for shape in shapes if shape.values is None for kind in shape.kinds & kinds]
    listed = [each for shape in shapes for each in shape.values or () if kind_of(each) in shape.kinds & kinds]
    is_repeated = len({*whole}) < len(whole) or len({*map(_identity, listed)}) < len(listed)
    return is_repeated or any(kind_of(each) in whole for each in listed)


def _literal(text: object) -> str:
    """So that the schema's own text is not taken for the place."""
    return str(text)[:200].replace("{}", "{ }")
