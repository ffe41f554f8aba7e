"""The models and fields of a Data Contract Specification file, as objects and properties."""

from gatekeeper.contract.odcs.custom import AVRO_HINTS
from gatekeeper.contract.odcs.fields.personal import PUBLIC, mark, marked
from gatekeeper.importers.draft import (
    Draft,
    Element,
    add_custom,
    allowed,
    named_property,
    reference,
    stated,
    typed,
    value_of,
)
from gatekeeper.importers.entry import SourceEntry
from gatekeeper.importers.specification.quality import add_quality
from gatekeeper.importers.table import TableDraft

_MAX_FIELDS = 10_000
_TYPES = {
    name: keys
    for names, keys in {
        "string text varchar": ("string", ""),
        "int integer": ("integer", "int"),
        "long bigint": ("integer", "bigint"),
        "float": ("number", "float"),
        "double number": ("number", "double"),
        "boolean": ("boolean", ""),
        "timestamp timestamp_tz": ("timestamp", ""),
        "timestamp_ntz": ("timestamp", "timestamp_ntz"),
        "date": ("date", ""),
        "time": ("time", ""),
        "bytes": ("string", "bytes"),
        "variant json": ("string", "json"),
    }.items()
    for name in names.split()
}
_CONTAINERS = {"fields": "object", "items": "array", "values": "map"}
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
_OPTIONS = {"string": ("minLength", "maxLength", "pattern", "format")} | dict.fromkeys(
    ("integer", "number", "date", "time", "timestamp"), _BOUNDS
)


def links(source: SourceEntry) -> list[Element]:
    return [{"type": name, "url": url.word()} for name, url in source.pairs()]


class Models:
    def __init__(self, source: SourceEntry, draft: Draft, *, avro: bool) -> None:
        self._source, self._draft, self._avro = source, draft, avro
        self._fields = 0

    def read(self) -> None:
        for name, model in self._source["models"].pairs():
            table = TableDraft(self._draft, name, "")
            model["type"]  # A table, a view or an object: each is a topic.
            table.element.update(stated(businessName=model["title"].word(), description=model["description"].word()))
            table.columns += self._properties(model, table, "", ())
            table.primary_key(model["primaryKey"].texts())
            if model["additionalFields"].flag() is False:
                add_custom(table.element, "gatekeeper.unknownFields", "reject")
            self._rest(table.element, model, table, "")
            table.finish()
        if not self._draft.objects:
            raise self._source["models"].refusal("no model lists its fields")

    def _properties(
        self, parent: SourceEntry, table: TableDraft, within: str, followed: tuple[str, ...]
    ) -> list[Element]:
        properties: list[Element] = []
        for name, field in parent["fields"].pairs():
            named = named_property(name, properties, avro=self._avro)
            properties.append(named | self._field(field, table, f"{within}{name}", followed))
        return properties

    def _field(self, field: SourceEntry, table: TableDraft, path: str, followed: tuple[str, ...]) -> Element:
        self._fields += 1
        if self._fields > _MAX_FIELDS:
            raise field.refusal(f"the models and their references make over {_MAX_FIELDS:,} fields")
        field, followed = self._resolved(field, table, path, followed)
        element = self._typed(field, table, path, followed)
        for key in _OPTIONS.get(element["logicalType"], ()):
            if (option := field[key]).text():
                is_size = key.endswith("Length")
                value = option.number() if is_size else value_of(element, option.text())
                element.setdefault("logicalTypeOptions", {})[key] = value
        classification = field["classification"].word()
        if classification.lower() in ("", PUBLIC):
            tagged = marked("", field["tags"].texts())
            classification = "pii" if field["pii"].flag() else mark(classification.lower(), tagged)
        element |= stated(
            required=field["required"].flag(),
            primaryKey=[field["primary"].flag(), field["primaryKey"].flag()].count(True) > 0,
            unique=field["unique"].flag(),
            businessName=field["title"].word(),
            description=field["description"].word(),
            classification=classification,
            tags=list(dict.fromkeys(field["tags"].texts() + ["pii"] * bool(field["pii"].flag()))),
            enum=allowed(element, field["enum"].texts()),
            examples=[each.data() for each in (field["example"], *field["examples"].items()) if each],
            authoritativeDefinitions=links(field["links"]),
        )
        if "." in (target := field["references"].word()):
            element["relationships"] = [{"to": reference(*target.split("."))}]
        elif target:
            table.leave_out(f"the reference to {target}, which is not model.field", path)
        self._rest(element, field, table, path)
        return element

    def _resolved(
        self, field: SourceEntry, table: TableDraft, path: str, followed: tuple[str, ...]
    ) -> tuple[SourceEntry, tuple[str, ...]]:
        """A field's own keys outrank those of the definition that it refers to."""
        if not (pointer := field["$ref"].word()):
            return field, followed
        if not pointer.startswith("#/") or pointer in followed:
            cause = "it refers to itself" if pointer in followed else "it is outside this file"
            table.leave_out(f"the definition {pointer}, because {cause}", path)
            return field, followed
        definition = self._source["definitions"] if pointer.startswith("#/definitions/") else self._source["models"]
        rest = pointer.split("/", 2)[-1]
        # A definition's name may hold slashes.
        for step in [rest] if definition[rest] else rest.split("/"):
            definition = definition[step.replace("~1", "/").replace("~0", "~")]
        if not definition:
            table.leave_out(f"the definition {pointer}, because there is none in this file", path)
            return field, followed
        definition, followed = self._resolved(definition, table, path, (*followed, pointer))
        merged = field.over(definition)
        merged.taken |= {"name", "domain"}  # They name the definition, not the field.
        return merged, followed

    def _typed(self, field: SourceEntry, table: TableDraft, path: str, followed: tuple[str, ...]) -> Element:
        implied = (kind for key, kind in _CONTAINERS.items() if key in field.rest())
        kind = field["type"].word().lower() or next(implied, "")
        if kind in ("decimal", "numeric") or (kind == "number" and (field["precision"] or field["scale"])):
            precision = field["precision"].number() if field["precision"] else 38
            if not field["scale"] and not field["precision"]:
                table.assume("decimal(38,0), the specification's default, which holds no fractions", path)
            return typed("number", f"decimal({precision},{field['scale'].number() if field['scale'] else 0})")
        if kind in _TYPES:
            return typed(*_TYPES[kind])
        if kind in ("object", "record", "struct") and field["fields"].data():
            return typed("object") | {"properties": self._properties(field, table, f"{path}.", followed)}
        if kind == "array" and field["items"]:
            return typed("array") | {"items": self._entry(field["items"], table, f"{path}[]", followed)}
        if kind == "map" and field["values"]:
            key = self._field(field["keys"], table, f"{path}{{key}}", followed) if field["keys"] else typed("string")
            return table.map_of(key, self._entry(field["values"], table, f"{path}{{}}", followed), path)
        if kind in ("object", "record", "struct", "array", "map"):
            table.assume("a string holding JSON, because the source doesn't say what it contains", path)
            return typed("string", "json")
        table.assume(f"a string, because {f'the type {kind} is not known' if kind else 'it has no type'}", path)
        return typed("string")

    def _entry(self, field: SourceEntry, table: TableDraft, path: str, followed: tuple[str, ...]) -> Element:
        nullable = {"required": False} if field["required"].flag() is False else {}
        return self._field(field, table, path, followed) | nullable

    def _rest(self, element: Element, source: SourceEntry, table: TableDraft, path: str) -> None:
        for key, value in source["config"].pairs():
            if key == "avroType" and value.word() == "enum":
                element["physicalType"] = "enum"
            elif key == "kafkaTopic" and not path:
                element["physicalName"] = value.word()
            elif key in AVRO_HINTS and key.startswith("avro"):
                add_custom(element, key, value.data())
            else:
                table.leave_out(f"the config {key}", path)
        add_quality(element, source["quality"], table, path)
        for key in source.rest():
            table.leave_out(f"the key {key}", path)
