"""Which of a CSV file's columns holds which field."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Path, is_repeated, show_path
from gatekeeper.files.readers.csv.header import Header
from gatekeeper.files.table import WHOLE_FILE, Fault, misfit, unchecked_columns
from gatekeeper.formats.protocol import UNKNOWN_FIELD


class HeaderColumns(NamedTuple):
    indexes: dict[Field, int]
    misfits: list[Fault]
    notes: list[str]


class FieldNames:
    """A header names a field by its name on the wire, its `name` or an alias, in any case and spacing."""

    def __init__(self, record: Field) -> None:
        spellings: dict[Path, set[str]] = {(): {""}}
        self._exact: dict[str, Field] = {}
        self._loose: dict[str, set[Field]] = defaultdict(set)
        for field in record.walk():
            if field.path and not is_repeated(field.path):
                outer = sorted(spellings[field.path[:-1]])[:8]
                own = (field.name, field.label or field.name, *field.aliases)
                spellings[field.path] = {_folded(before + name) for before in outer for name in own}
                self._exact[show_path(field.path)] = field
                for spelling in spellings[field.path]:
                    self._loose[spelling].add(field)

    def field(self, name: str) -> Field | None:
        fields = self._loose.get(_folded(name), set()) if _folded(name) else set()
        return self._exact.get(name.strip(' "')) or (next(iter(fields)) if len(fields) == 1 else None)

    def is_exact(self, name: str) -> bool:
        return name.strip(' "') in self._exact


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def columns_of(header: Header, filled: Collection[int], names: FieldNames, topic: Topic) -> HeaderColumns:
    """A column without a name counts only if it is among the `filled`."""
    claims: dict[Field | None, list[int]] = defaultdict(list)
    for index, name in enumerate(header.names):
        if name.strip() or index in filled:
            claims[names.field(name)].append(index)
    unknown, columns, misfits = claims.pop(None, []), {}, []
    for field, indexes in claims.items():
        assert field
        best = [index for index in indexes if names.is_exact(header.names[index])] or indexes
        unknown += [index for index in indexes if index not in best]
        inner = [i for other, each in claims.items() if other in list(field.walk())[1:] for i in each]
        if len(found := best + inner) > 1:
            misfits.append(misfit(field.path, f"columns {found[0] + 1} and {found[1] + 1} both hold this field"))
        if not inner:
            columns[field] = best[0]
    # What is taken for the header may be a row of data, so its cells may be classified.
    hides = any(field.hidden for field in topic.record.walk())
    ignored = [("" if hides else header.names[i].strip()[:100]) or f"column {i + 1}" for i in sorted(unknown)]
    notes = [f"the header is on line {header.line}, so the lines above it are skipped"] * (header.line > 1)
    if topic.rejects_unknown_fields:
        misfits += [Fault(WHOLE_FILE, "schema", name, UNKNOWN_FIELD) for name in ignored]
    else:
        notes += unchecked_columns(ignored)
    return HeaderColumns(columns, misfits, notes)
