"""Whether a producer's schema fits a contract: by its fields, whatever its records are called."""

from collections.abc import Iterator

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import FLOATS, INTEGERS, TEXTS, Field, Kind, Path, Type, show_path
from gatekeeper.formats.avro.conversions import spelling
from gatekeeper.formats.avro.opaque import Matcher
from gatekeeper.formats.avro.schema.compiler import Compiled
from gatekeeper.formats.avro.writer import WriterShape
from gatekeeper.formats.protocol import UNKNOWN_FIELD


def writer_name(field: Field, record: WriterShape) -> str | None:
    return next((name for name in (field.name, *field.aliases) if name in record.children), None)


def non_null_branches(shape: WriterShape) -> list[WriterShape]:
    return [branch for branch in shape.branches if branch.type]


def written(field: Field, shape: WriterShape) -> dict[Path, WriterShape]:
    """The writer's shape for each of the contract's fields that it can give a value."""
    found = {field.path: shape}
    for branch in non_null_branches(shape)[:1]:
        for child, inner in _pairs(field, branch):
            if inner and non_null_branches(inner):
                found |= written(child, inner)
    return found


def misfits(topic: Topic, shape: WriterShape) -> list[tuple[str, str]]:
    """Each field that keeps the schema from fitting, and why."""
    if not shape.type or shape.type.kind is not Kind.RECORD:
        return [("", "it is not a record")]
    found = [*_misfits(topic, topic.record, shape), *_opaque_misfits(topic, shape)]
    return [(show_path(path), why) for path, why in found]


def _opaque_misfits(topic: Topic, shape: WriterShape) -> Iterator[tuple[Path, str]]:
    if not (paths := [field.path for field in topic.record.walk() if field.type.kind is Kind.OPAQUE]):
        return
    compiled, shapes = Compiled(topic.record), written(topic.record, shape)
    for path in filter(shapes.__contains__, paths):
        matcher = Matcher(compiled.definitions, rejects_unknown_fields=topic.rejects_unknown_fields)
        try:
            for branch in non_null_branches(shapes[path]):
                if not matcher.fits(compiled.types[path], branch):
                    yield path, f"it writes {show_path(path)} as {branch.type}, in a form that avroSchema lacks"
        except RecursionError:
            yield path, f"it nests {show_path(path)} too deeply to be compared with the contract's avroSchema"


def _misfits(topic: Topic, field: Field, shape: WriterShape) -> Iterator[tuple[Path, str]]:
    if field.type.kind is Kind.OPAQUE:
        return
    branches = non_null_branches(shape)
    types = [branch.type for branch in branches if branch.type]
    if field.type.kind is Kind.UNION:
        fits = all(str(type_) in field.type.symbols for type_ in types)
    else:
        fits = len(types) <= 1 and all(_fits(field, branch) for branch in branches)
    if not fits:
        found = " or ".join(map(_described, branches))
        yield field.path, f"it writes {show_path(field.path)} as {found}, but the contract says {field.type}"
        return
    for branch in branches:
        for child, inner in _pairs(field, branch):
            if inner:
                yield from _misfits(topic, child, inner)
            elif not child.may_be_absent:
                yield child.path, f"it lacks the required field {show_path(child.path)}"
        for path, _ in _unlisted(field, branch) if topic.rejects_unknown_fields else ():
            yield path, f"it has the field {show_path(path)}, but {UNKNOWN_FIELD}"


def undeclared_fields(topic: Topic, shape: WriterShape) -> Iterator[tuple[Path, Type | None]]:
    """The writer must fit."""
    for path, outer in written(topic.record, shape).items():
        for branch in non_null_branches(outer)[:1]:
            for unlisted, inner in _unlisted(topic.record.at(path), branch):
                if unlisted not in topic.declared_elsewhere:
                    branches = non_null_branches(inner)
                    shown = branches[0] if len(branches) == 1 else inner
                    # A contract that compiles to Avro must keep the wire's type, to stay compatible in its subject.
                    yield unlisted, shown.logical.meant if shown.logical and not topic.uses_avro else shown.type


def _unlisted(field: Field, shape: WriterShape) -> list[tuple[Path, WriterShape]]:
    if field.type.kind is not Kind.RECORD:
        return []
    known = {writer_name(child, shape) for child in field.children}
    return [((*field.path, name), inner) for name, inner in shape.children.items() if name not in known]


def _pairs(field: Field, shape: WriterShape) -> list[tuple[Field, WriterShape | None]]:
    if field.type.kind is Kind.RECORD:
        return [(child, shape.children.get(writer_name(child, shape) or child.name)) for child in field.children]
    if not shape.type or shape.type.kind is not field.type.kind:
        return []
    if field.type.kind is Kind.MAP:
        return [(field.children[0], WriterShape(Type(Kind.STRING))), (field.children[1], shape.contents)]
    return [(child, shape.contents) for child in field.children]


def _fits(field: Field, shape: WriterShape) -> bool:
    """By what the writer writes, or by what it means."""
    return bool(shape.type and (_alike(field.type, shape.type) or spelling(field, shape)))


def _described(shape: WriterShape) -> str:
    meant = shape.logical.meant if shape.logical else None
    return (
        f"{shape.type} (a {meant})" if meant and shape.type and meant.kind is not shape.type.kind else str(shape.type)
    )


def _alike(promised: Type, written: Type) -> bool:
    if any({promised.kind, written.kind} <= family for family in (TEXTS, INTEGERS, FLOATS)):
        return True
    return (promised.kind, promised.scale, promised.local) == (written.kind, written.scale, written.local)
