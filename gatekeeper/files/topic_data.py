"""A topic's data as read from files, for the references and SQL that read it, and how they name a topic."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Kind, Path, Type
from gatekeeper.contract.model.rules import OnlyWritten, Query, Reference
from gatekeeper.contract.values import decimals
from gatekeeper.engine.rules.columns import integer, over_values
from gatekeeper.files.columns.layout import is_opaque
from gatekeeper.files.not_run import NotRunError
from gatekeeper.files.table import Table, overlaps, touched


@dataclass(frozen=True)
class TopicData:
    topic: Topic
    table: Table

    def require_values(self, paths: Collection[Path], *, is_in_a_row: bool | None = None) -> None:
        """Raises NotRunError if a whole file lacks one of these paths, or every row does.

        `is_in_a_row` tells the second where the table no longer has the rows.
        """
        table, faults = self.table, self._faults_in(paths)
        for field, why in replace(table, faults=faults).misfits.select("field", "message").rows():
            raise NotRunError(f"{field or 'a file'} of {self.topic.name} can't be read: {why}")
        if is_in_a_row is None:
            is_in_a_row = table.frame.select((~touched(faults)).any()).item()
        if table.rows and not is_in_a_row:
            raise NotRunError(f"the fields that it needs can't be read in any row of {self.topic.name}")

    def require_all_rows(self, paths: Collection[Path]) -> None:
        """Raises NotRunError if a row would be missing from `rows_with`."""
        if lost := self.table.rows - self.rows_with(paths).height:
            raise NotRunError(f"it needs every row of {self.topic.name}, and {lost} of them can't be read")

    def require_exact(self, fields: Iterable[Field], reader: str) -> None:
        """Raises NotRunError if the frame has a stand-in for any of their values, as two stand-ins are equal."""
        for field in fields:
            if is_opaque(field):
                raise NotRunError(f"{reader} can't read {field.path[0]}, which holds a {field.type}")
            if field.type.is_wide:
                cut = over_values(field.path, _is_saturated, lambda each: each.list.any())
                if self.table.frame.select(cut.any()).item():
                    raise NotRunError(f"{reader} can't read {field.path[0]}, which has a number of over 38 digits")

    def rows_with(self, paths: Collection[Path]) -> pl.DataFrame:
        """The rows in which these paths could be read."""
        self.require_values(paths)
        faults = self._faults_in(paths)
        return self.table.frame.filter(~touched(faults)) if faults.height else self.table.frame

    def _faults_in(self, paths: Collection[Path]) -> pl.DataFrame:
        faults = self.table.faults
        unread = [path for path in faults["unread"].drop_nulls().unique() if not path or overlaps(path, paths)]
        return faults.filter(pl.col("unread").is_in(unread))


def _is_saturated(value: pl.Expr) -> pl.Expr:
    return value.to_physical().abs() == integer(decimals.LARGEST)


DataByTopic = Mapping[str, TopicData]
"""By topic name."""


def topic_named(topics: Iterable[Topic], name: str) -> Topic | None:
    """By its topic or its `name`, in any letter case."""
    topics = list(topics)
    loose = (each for each in topics if name.lower() in (each.name.lower(), each.record.label.lower()))
    return next((each for each in topics if each.name == name), None) or next(loose, None)


def references_of(topic: Topic) -> list[Reference]:
    written = (rule.test for rule in topic.rules if isinstance(rule.test, OnlyWritten))
    return [test.on_files for test in written if isinstance(test.on_files, Reference)]


def queries_of(topic: Topic) -> dict[str, Query]:
    """By rule id."""
    written = ((rule.id, rule.test) for rule in topic.rules if isinstance(rule.test, OnlyWritten))
    return {name: test.on_files for name, test in written if isinstance(test.on_files, Query)}


def implied_topic(topic: Topic, name: str) -> Topic | None:
    """A topic of another contract, made up of the fields that this topic's references point to."""
    references = [each for each in references_of(topic) if each.target.lower() == name.lower()]
    leaves = {
        path: topic.record.at(own)
        for reference in references
        for own, path in zip(reference.reads, reference.target_paths, strict=True)
    }

    def field(path: Path) -> Field:
        if like := leaves.get(path):
            type_ = Type(Kind.LONG) if like.type.kind is Kind.INT else like.type
            return Field(
                path,
                type_ if type_.comparable else Type(Kind.BYTES),
                timezone=like.timezone,
                stated_zone=like.stated_zone,
                hidden=like.hidden,
            )
        inner = dict.fromkeys(leaf[: len(path) + 1] for leaf in leaves if leaf[: len(path)] == path)
        return Field(path, Type(Kind.RECORD), children=tuple(map(field, inner)), type_name=f"r{len(path)}")

    return Topic(references[0].target, "json", field(()), ()) if leaves else None
