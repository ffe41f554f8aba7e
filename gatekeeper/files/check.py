"""`gatekeeper check`: a result for each of a contract's rules on some files. None is left out."""

import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

from polars.exceptions import PanicException

from gatekeeper.contract.model.contract import DataContract, Topic, key_of
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.rules import OnlyWritten, Query, Reference, Rule
from gatekeeper.errors import UsageError
from gatekeeper.files import memory
from gatekeeper.files.kept import KeptRows, columns_needed
from gatekeeper.files.not_run import NEEDS_AVRO, NotRunError, avro_schema_fields, beyond_files
from gatekeeper.files.readers.parts import StartOver
from gatekeeper.files.report import CheckReport, RuleResult, Status
from gatekeeper.files.results import RuleResults, not_judged
from gatekeeper.files.row_flags import active_rules
from gatekeeper.files.table import Table, in_file
from gatekeeper.files.tally import RowCounter, Tally
from gatekeeper.files.topic_data import DataByTopic, TopicData, queries_of
from gatekeeper.files.verdicts import FileVerdict
from gatekeeper.formats.widening import widened

Files = Iterable[Iterable[Table | StartOver]]
"""Each as its parts."""

_Total = TypeVar("_Total")
_SKIPPED = "it is left out by --skip"
# A join or a query takes about this many times the size of its columns.
_WORKING_COPIES = 3
# Parts differ in what they need. Most of that is at hand from the part before.
_SPARE_BYTES = 64 * 2**20


def as_tables(contract: DataContract) -> DataContract:
    """With a topic for each object, as files hold it."""
    return replace(contract, topics=tuple(widened(each.as_table()) for each in contract.objects))


class FileCheck:
    """Reads the other objects' files, and then the object's own. Raises UsageError if memory would run out."""

    def __init__(self, contract: DataContract, topic: Topic, others: Collection[Topic], skip: Collection[str]) -> None:
        self._contract, self._topic, self._skip = contract, topic, skip
        self._judged = replace(topic, rules=tuple(rule for rule in topic.rules if rule.id not in skip))
        self._beyond = beyond_files(topic, contract.promises)
        self._columns = columns_needed(contract, self._judged, others)
        self._others: dict[str, TopicData] = {}
        self._others_size = 0

    def read_other(self, topic: Topic, files: Files) -> KeptRows:
        def add(kept: KeptRows, part: Table) -> KeptRows:
            self._require_room(kept.size, 0)
            return kept.plus(part)

        with self._within_memory():
            kept = _total(files, KeptRows(self._columns.get(topic.name)), add)
        self._others[topic.name] = TopicData(topic, kept.table())
        self._others_size += kept.size
        return kept

    def report(self, names: list[str], files: Files, now_ms: int, examples: int) -> CheckReport:
        """Each rule gives at most `examples` rows."""
        counter = RowCounter(self._judged, names, now_ms, examples)

        def add(tally: Tally, part: Table) -> Tally:
            self._require_room(tally.kept.size, tally.waiting_size)
            return counter.add(tally, part)

        with self._within_memory():
            tally = _total(files, Tally(KeptRows(self._columns.get(self._topic.name))), add)
            own = TopicData(self._judged, tally.kept.table())
            objects, results = {self._topic.name: own, **self._others}, RuleResults(own, names, examples)
            self._require_room(tally.kept.size, tally.waiting_size)
            answers = self._answers(own, objects, tally)
            rules = (*self._topic.rules, *self._contract.promises)
            # These come first, as orphans are not valid rows.
            written = {
                rule.id: self._outcome(rule, lambda it: results.written(it, objects, answers.get(it.id)))
                for rule in rules
                if isinstance(rule.test, OnlyWritten)
            }
            for settled in counter.settle(tally, results.orphans):
                memory.require_free(_spare(tally.waiting_size))
                tally = settled
        outcomes = [*results.built_in(tally), *self._avro_schemas(tally)]
        outcomes += [
            written.get(rule.id) or self._outcome(rule, lambda it: results.counted(it, tally, counter))
            for rule in rules
        ]
        return CheckReport(outcomes, tally.kept.rows, tally.kept.rows - tally.valid_rows)

    def _outcome(self, rule: Rule, judge: Callable[[Rule], RuleResult]) -> RuleResult:
        if rule.id in self._skip:
            return not_judged(rule, Status.SKIPPED, _SKIPPED)
        if rule.id in self._beyond:
            return replace(not_judged(rule, Status.NOT_RUN, self._beyond[rule.id]), beyond_files=True)
        try:
            return judge(rule)
        except NotRunError as reason:
            return not_judged(rule, Status.NOT_RUN, str(reason))

    def _answers(self, own: TopicData, objects: DataByTopic, tally: Tally) -> dict[str, FileVerdict | NotRunError]:
        if not (queries := queries_of(own.topic)):
            return {}
        from gatekeeper.files.sql.queries import run_queries  # sqlglot is slow to load.

        return run_queries(queries, own, objects, self._contract, tally.kept.decoded_rows)

    def _avro_schemas(self, tally: Tally) -> Iterator[RuleResult]:
        for name, field in () if tally.kept.from_avro else avro_schema_fields(self._topic).items():
            if name in self._skip:
                yield RuleResult("schema", show_path(field.path), "error", Status.SKIPPED, _SKIPPED)
            elif name in tally.filled:
                yield RuleResult("schema", show_path(field.path), "error", Status.NOT_RUN, NEEDS_AVRO)

    def _require_room(self, kept_size: int, waiting_size: int) -> None:
        """To go on, and to finish with what is held. So it stops as soon as it is sure to run out."""
        kept_size += self._others_size
        if held := kept_size + waiting_size:
            memory.require_free(_spare(held) + _WORKING_COPIES * kept_size)

    @contextmanager
    def _within_memory(self) -> Iterator[None]:
        try:
            yield
        except (MemoryError, PanicException) as fault:
            if isinstance(fault, PanicException) and "allocate memory" not in str(fault):
                raise
            if not (names := [rule.id for rule in active_rules(self._judged) if _holds_rows(rule)]):
                raise UsageError(
                    "there is not enough memory to read the file: allow 500 MB, or more if its rows or blocks are huge"
                ) from None
            options = " ".join(f"--skip {shlex.quote(name)}" for name in names)
            raise UsageError(
                f"there is not enough memory for the rules that keep something of every row: {', '.join(names)}. "
                f"Give it more memory, or pass {options}"
            ) from None


def _spare(held: int) -> int:
    """A small file needs little."""
    return min(_SPARE_BYTES, 10 * held) + held // 8


def _holds_rows(rule: Rule) -> bool:
    is_written = isinstance(rule.test, OnlyWritten) and isinstance(rule.test.on_files, Reference | Query)
    return is_written or bool(key_of(rule))


def _total(files: Files, total: _Total, add: Callable[[_Total, Table], _Total]) -> _Total:
    for index, parts in enumerate(files):
        before = total
        for part in parts:
            total = before if isinstance(part, StartOver) else add(total, in_file(part, index))
    return total
