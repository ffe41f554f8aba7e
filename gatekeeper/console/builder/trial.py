"""What an edited contract would have rejected: among a topic's recent records, or in a sample file."""

import gzip
import io
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from gatekeeper.backtest.report import Report
from gatekeeper.backtest.topics import topic_reports
from gatekeeper.clock import now_ms
from gatekeeper.console.builder.proposal import Proposal, contract_of
from gatekeeper.contract.model.classification import classified, versions_of
from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.literals import counted
from gatekeeper.errors import UsageError
from gatekeeper.files.check import FileCheck, as_tables
from gatekeeper.files.not_run import BUILT_IN, has_values
from gatekeeper.files.readers.any_file import read_table
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.files.report import CheckReport, RuleResult, Status
from gatekeeper.files.topic_data import TopicData
from gatekeeper.kafka.scan import ProgressBar
from gatekeeper.settings import Settings

SAMPLED_RECORDS = 10_000
_EXAMPLES = 5


@dataclass(frozen=True)
class RuleTrial:
    rule: str
    is_broken: bool | None
    """None if the sample can't tell."""
    result: str
    examples: Sequence[tuple[str, str, str]] = ()
    """Each with its place, its field and its message."""


@dataclass(frozen=True)
class SampleTrial:
    sample: str
    records: int
    rejected: int
    """By the whole contract."""
    rules: list[RuleTrial]
    comparison: str = ""
    notes: list[str] = field(default_factory=list)


def on_topic(
    contract: DataContract, topic: Topic, rule_ids: Collection[str], settings: Settings, bar: ProgressBar
) -> SampleTrial:
    """As `backtest` does it. Raises UsageError or UnavailableError."""
    (found,) = topic_reports(contract, [topic], settings, bar, limit=SAMPLED_RECORDS)
    candidate, notes = found["candidate"], found["notes"]
    if unread := sum(each["violations"] for each in candidate["rules"] if each["rule"] == "malformed"):
        notes = [f"no rule is tested on the {counted(unread, 'malformed record')}", *notes]
    tested = min(candidate["judged_by"].get(str(contract.version), 0), found["records"] - found["tombstones"] - unread)
    rules = [_on_records(each, tested) for each in candidate["rules"] if each["rule"] in rule_ids]
    comparison = found["registered"] and (
        f"Compared with the registered {', '.join(found['registered']['versions'])}, "
        f"{found['newly_rejected']:,} are newly rejected and {found['newly_accepted']:,} newly accepted."
    )
    sample = f"the newest {counted(found['records'], 'record')} of {topic.name}"
    return SampleTrial(sample, found["records"], candidate["rejected"], rules, comparison or "", notes)


def _on_records(rule: Report, tested: int) -> RuleTrial:
    name = rule["rule"]
    if "failed_windows" in rule:
        failed, judged = rule["failed_windows"], rule["failed_windows"] + rule["passed_windows"]
        if not judged:
            return RuleTrial(name, None, "The sample holds no complete window.")
        values = [(each["window_end"], each["value"]) for each in rule["failures"][-_EXAMPLES:]]
        examples = [(f"until {end[:19]}Z", "", "failed" if it is None else f"found {it:g}") for end, it in values]
        return RuleTrial(name, bool(failed), f"{failed:,} of {counted(judged, 'window')} would have failed.", examples)
    if "violations" not in rule:
        return RuleTrial(name, None, f"Not tested: {rule['detail']}.")
    unknown = rule.get("unverified", 0) + rule.get("unchecked", 0)
    if not rule["violations"] and unknown >= tested:
        return RuleTrial(name, None, "No record of the sample could be tested by it.")
    examples = [
        (f"partition {it['partition']}, offset {it['offset']}", it["field"], it["message"]) for it in rule["examples"]
    ]
    result = _broken_by(rule["violations"], tested, "record", blocks=rule["enforcement"].name == "BLOCKED")
    return RuleTrial(name, bool(rule["violations"]), result, examples)


@dataclass(frozen=True)
class SampleFile:
    name: str
    data: bytes
    options: TextOptions

    def checked(
        self, contract: DataContract, table: str, registered: Sequence[DataContract]
    ) -> tuple[TopicData, CheckReport]:
        """As `check` does it, and it hides what any registered version classifies. Raises UsageError."""
        versions = [*registered, contract]
        topics = (classified(each, versions_of(each.name, versions)) for each in contract.topics)
        contract = as_tables(replace(contract, topics=tuple(topics)))
        topic = contract.topic(table)
        assert topic
        own = TopicData(topic, read_table(self.name, self.data, topic, self.options))
        return own, FileCheck(contract, topic, (), ()).report([self.name], [[own.table]], now_ms(), _EXAMPLES)


def on_file(sample: SampleFile, proposal: Proposal, table: str, registered: Sequence[DataContract]) -> SampleTrial:
    """Raises UsageError. What can't be read of the file is shown too, as no rule is tested on that."""
    (_, before), (data, after) = (
        sample.checked(contract_of(each), table, registered) for each in (proposal.before, proposal.after)
    )
    tests, rules = {rule.id: rule.test for rule in data.topic.rules}, []
    for outcome in (each for each in after.outcomes if each.rule in proposal.rule_ids):
        fields = map(data.topic.record.at, tests[outcome.rule].reads if outcome.rule in tests else ())
        empty = [show_path(each.path) for each in fields if not has_values(each, data.table.frame)]
        if empty and outcome.status is Status.PASSED:
            rules.append(RuleTrial(outcome.rule, None, f"Not tested: the file has no value for {empty[0]}."))
        else:
            rules.append(_on_rows(outcome, after.rows))
    rules += [_on_rows(it, after.rows) for it in after.outcomes if it.rule in BUILT_IN and it.status is Status.FAILED]
    rows, comparison = f"the {counted(after.rows, 'row')}", f"Without this change, it rejects {before.rejected:,}."
    return SampleTrial(f"{rows} of {sample.name}", after.rows, after.rejected, rules, comparison, [*data.table.notes])


def _on_rows(outcome: RuleResult, rows: int) -> RuleTrial:
    if outcome.status in (Status.NOT_RUN, Status.SKIPPED):
        return RuleTrial(outcome.rule, None, f"Not tested: {outcome.detail}.")
    is_broken = outcome.status is not Status.PASSED
    if outcome.verdict:
        found = "" if outcome.verdict.value is None else f", with the value {outcome.verdict.value:g}"
        verdict = "fails" if is_broken else "passes"
        return RuleTrial(outcome.rule, is_broken, f"As one window, the file {verdict}{found}.")
    examples = [("the file" if it.row is None else f"row {it.row}", it.field, it.message) for it in outcome.examples]
    if outcome.whole_files:
        return RuleTrial(outcome.rule, True, "The file doesn't fit the contract.", examples)
    if outcome.rule in BUILT_IN:
        result = f"Whatever the rule, {outcome.violations:,} of {counted(rows, 'row')} can't be read."
        return RuleTrial(outcome.rule, True, result, examples)
    if not rows:
        return RuleTrial(outcome.rule, None, "The file has no row to test.")
    result = _broken_by(outcome.violations, rows, "row", blocks=outcome.status is Status.FAILED)
    return RuleTrial(outcome.rule, is_broken, result, examples)


def _broken_by(count: int, total: int, noun: str, *, blocks: bool) -> str:
    if not count:
        return f"Of {counted(total, noun)}, none breaks it."
    return f"It would have {'rejected' if blocks else 'warned of'} {count:,} of {counted(total, noun)}."


def require_small_when_unpacked(data: bytes, most_bytes: int) -> None:
    with suppress(OSError, EOFError, zlib.error):  # It is no gzip file, or `check` says how it is damaged.
        if len(gzip.GzipFile(fileobj=io.BytesIO(data)).read(most_bytes + 1)) > most_bytes:
            raise UsageError(f"unpacked, it has over {most_bytes // 2**20} MiB; take a part of it")
