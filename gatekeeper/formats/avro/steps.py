"""A writer's shapes to the walker's steps, for values that are checked and not copied."""

from collections.abc import Iterable

from gatekeeper.contract.model.fields import Kind, Type
from gatekeeper.contract.values import times
from gatekeeper.formats.avro import walker
from gatekeeper.formats.avro.walker import Step
from gatekeeper.formats.avro.writer import WriterShape

_SIMPLE = {
    Kind.BOOLEAN: walker.BOOLEAN,
    Kind.LONG: walker.LONG,
    Kind.TIMESTAMP: walker.LONG,
    Kind.STRING: walker.STRING,
}


def parent(operation: int, children: Iterable[Step], names: Iterable[str] = ()) -> Step:
    step = Step(operation)
    step.children = list(children)
    step.names = [f".{name}" for name in names]
    return step


def replaced(step: Step, replacement: bytes = b"") -> Step:
    wrapper = parent(walker.REPLACE, [step])
    wrapper.replacements = [replacement]
    return wrapper


def rewriting(step: Step, replacements: Iterable[bytes] = ()) -> Step:
    step.rewrites = True
    step.replacements = list(replacements)
    return step


def scalar(type_: Type | None, size: int | None = None) -> Step:
    if type_ is None:
        return Step(walker.NULL)
    kind = type_.kind
    if kind in _SIMPLE:
        return Step(walker.UUID if type_.uuid else _SIMPLE[kind])
    if kind in (Kind.INT, Kind.DATE, Kind.TIME):
        step = Step(walker.BOUNDED)
        step.low, step.high = (-(2**31), 2**31 - 1) if kind is Kind.INT else times.limits(type_)
        step.size = 5 if step.high < 2**31 else 10  # Java's readers refuse an int's sixth byte, even as padding.
        return step
    step = Step({Kind.DECIMAL: walker.DECIMAL, Kind.ENUM: walker.ENUM}.get(kind, walker.BYTES))
    sizes = {Kind.FLOAT: 4, Kind.DOUBLE: 8, Kind.ENUM: len(type_.symbols)}
    step.size = sizes.get(kind, -1 if size is None else size)
    if kind is Kind.DECIMAL:
        step.limit = 10**type_.precision
        step.high = (step.limit - 1).bit_length() // 8  # So few bytes can't exceed the limit.
    return step


class StepBuilder:
    """Builds each shape's step once, so that a recursive schema gives a cyclic graph."""

    def __init__(self, *, checks_uuids: bool = True) -> None:
        self._checks_uuids = checks_uuids
        self._steps: dict[WriterShape, Step] = {}

    def step(self, shape: WriterShape) -> Step:
        # Named types can chain far deeper than they nest, so this keeps a stack of its own.
        unlinked: list[WriterShape] = []
        root = self._declare(shape, unlinked)
        while unlinked:
            shape = unlinked.pop()
            children = [self._declare(child, unlinked) for child in shape.children.values()]
            if shape.type and shape.type.kind is Kind.MAP:
                children = [parent(walker.RECORD, [Step(walker.STRING), *children], ["key", "value"])]
            self._steps[shape].children = children
        return root

    def _declare(self, shape: WriterShape, unlinked: list[WriterShape]) -> Step:
        if shape not in self._steps:
            nested = {
                Kind.RECORD: walker.RECORD,
                Kind.UNION: walker.UNION,
                Kind.ARRAY: walker.ARRAY,
                Kind.MAP: walker.ARRAY,
            }
            if shape.type and shape.type.kind in nested:
                self._steps[shape] = parent(nested[shape.type.kind], [], shape.children)
                unlinked.append(shape)
            elif shape.type and shape.type.uuid and not self._checks_uuids:
                self._steps[shape] = Step(walker.STRING)
            else:
                self._steps[shape] = scalar(shape.wire_type, shape.size)
        return self._steps[shape]
