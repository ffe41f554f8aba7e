"""The service's Prometheus metrics. Labels come from contracts, never from records."""

from collections.abc import Callable, Container, Iterable, Mapping

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from semver import Version

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import major_of
from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.rules import (
    BUILT_IN_RULES,
    Age,
    ErrorRate,
    RecordTest,
    RowCount,
    Rule,
    Throughput,
    Window,
)
from gatekeeper.engine.judge import BatchResult
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import Label, built_in_label, label
from gatekeeper.engine.windows.emission import Verdict
from gatekeeper.formats.records import SchemaRef
from gatekeeper.governance.coverage import Enforcement, promises
from gatekeeper.service.monitoring.disclosure import Disclosure

OUTCOMES = ("valid", "rejected", "tombstone")
"""In the order of the judge's outcome numbers."""

_MEASURES = {RowCount: "rows", Age: "age", ErrorRate: "error_rate", Throughput: "throughput"}
_BATCH_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"gatekeeper_{name}", meaning, ("contract", "topic", *labels), registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"gatekeeper_{name}", meaning, ("contract", "topic", *labels), registry=registry)

        self.records = counter("records_total", "Records judged and committed.", "outcome")
        self.violations = counter(
            "violations_total", "Records that broke a rule.", "rule", "field", "dimension", "severity"
        )
        self.unchecked = counter(
            "unchecked_records_total", "Records that a rule was not applied to, as its field is encrypted.", "rule"
        )
        self.unverified = counter(
            "unverified_records_total", "Records that passed a reference, as their parent can't be known.", "rule"
        )
        self.parents = gauge("parents", "The values of a reference's target that this worker knows.", "target")
        self.parents_whole = gauge(
            "parents_whole", "1 if a reference's parents are all known, so that an orphan can be proven.", "target"
        )
        self.reference_wait = gauge("reference_wait_seconds", "How long the oldest child has waited for its parent.")
        self.error_rate_limit = gauge("error_rate_limit_ratio", "The share of rejections that errorRate allows.")
        self.retention_promised = gauge("retention_promised_seconds", "The retention that the contract promises.")
        self.retention_configured = gauge(
            "retention_configured_seconds", "The retention that the topic has, where its contract promises one."
        )
        self.milestone = gauge(
            "milestone_timestamp_seconds", "When a major is released, loses support or ends.", "major", "milestone"
        )
        self.by_schema = counter(
            "schema_records_total", "Records by the major that judged them, and by schema id.", "major", "schema_id"
        )
        self.drifted = counter("drifted_records_total", "Records with a field that the contract lacks.")
        self.coming_records = counter(
            "coming_records_total", "Valid records, by what a major under notice would do.", "major", "outcome"
        )
        self.coming_violations = counter(
            "coming_violations_total",
            "Valid records that break a rule of a major under notice.",
            "major",
            "rule",
            "field",
        )
        self.effective = gauge("major_effective_timestamp_seconds", "When each live major takes effect.", "major")
        self.schema_overdue = gauge(
            "schema_overdue", "1 while a major is in effect after its notice, and its schema is not published.", "major"
        )
        self.late = counter("late_records_total", "Records that came after their window had closed.")
        self.future = counter(
            "future_records_total", "Records whose timestamp or freshness field was ahead of the clock."
        )
        self.lost = counter("unread_records_total", "Records that retention deleted before they were read.")
        self.damaged_headers = counter("dropped_headers_total", "Headers dropped, as their names were not UTF-8.")
        self.window_value = gauge(
            "window_value",
            "The last window's measure; seconds for freshness. Absent where it could be a record's value.",
            "rule",
            "dimension",
            "severity",
        )
        self.window_passed = gauge(
            "window_passed", "1 if the last window kept its promise, else 0.", "rule", "dimension", "severity"
        )
        self.window_limit = gauge(
            "window_limit", "What a window's measure is compared with.", "rule", "measure", "bound"
        )
        self.newest = gauge("newest_record_timestamp_seconds", "The newest Kafka timestamp that this worker has read.")
        self.lag = gauge(
            "consumer_lag_records", "Offsets between the last commit and the partition's end.", "partition"
        )
        self.keys = gauge("remembered_keys", "Keys that this worker remembers, to catch duplicates.")
        self.info = gauge(
            "contract_info", "Always 1, for each live major.", "name", "version", "owner", "status", "support"
        )
        self.enforced = gauge("live_majors", "Live majors of the topic's contract. With none, records pass unchecked.")
        self.only_written = gauge("unenforced_promises", "Promises of the newest version that are only written.")
        self.paused = gauge("topic_paused", "1 while the topic is in trouble and waits; the log says why.")
        self.not_judging = gauge("topic_not_judging", "1 while the topic's records are not judged, whatever the cause.")
        self.held = gauge(
            "topic_held", "1 while a flood is held back, with its leading rule and the major to blame.", "rule", "major"
        )
        self.hold_used = gauge("hold_used_ratio", "How near the hold is to its end. At 1, it ends as by resume.")
        self.retention_used = gauge(
            "retention_used_ratio", "How much of the source's retention its waiting records have used up."
        )
        self.waiver_end = gauge("waiver_end_timestamp_seconds", "When each waiver in force ends.", "rule")
        self.skipped_checks = Gauge(
            "gatekeeper_check_skipped", "1 for a safety check that the worker can't make.", ["check"], registry=registry
        )
        self.clock_skew = Gauge(
            "gatekeeper_clock_skew_seconds", "How far the worker's clock is ahead of the broker's.", registry=registry
        )
        self.disk = Gauge(
            "gatekeeper_state_dir_bytes",
            "The space that remembered keys use on disk, and the space that is free for more.",
            ["space"],
            registry=registry,
        )
        self.batch_seconds = Histogram(
            "gatekeeper_batch_seconds",
            "Time to judge and commit a batch.",
            buckets=_BATCH_SECONDS,
            registry=registry,
        )
        self.aborts = Counter("gatekeeper_aborts_total", "Commits that failed and were tried again.", registry=registry)
        self.registry_errors = Counter(
            "gatekeeper_registry_errors_total", "Registry requests that failed.", registry=registry
        )


class TopicMetrics:
    """One topic's series. It remembers its gauges, so that it can drop those that it no longer owns."""

    def __init__(self, metrics: Metrics, contract_id: str, topic: str) -> None:
        self.all = metrics
        self._base = (contract_id, topic)
        self._gauges: dict[Gauge, set[tuple[str, ...]]] = {}
        self._rulebook = Rulebook([], compacted=False)
        self._schema_ids: Container[SchemaRef] = ()
        self._disclosure = Disclosure.of(())
        self._outcomes = [metrics.records.labels(*self._base, outcome) for outcome in OUTCOMES]
        for counter in (metrics.late, metrics.future, metrics.lost, metrics.damaged_headers, metrics.drifted):
            counter.labels(*self._base)

    def add(self, counter: Counter, amount: int, *labels: str) -> None:
        if amount:
            counter.labels(*self._base, *labels).inc(amount)

    def set(self, gauge: Gauge, value: float, *labels: str) -> None:
        self._gauges.setdefault(gauge, set()).add(labels)
        gauge.labels(*self._base, *labels).set(value)

    def set_or_drop(self, gauge: Gauge, value: float | None) -> None:
        if value is None:
            self.drop(gauge)
        else:
            self.set(gauge, value)

    def follow(self, gauge: Gauge, read: Callable[[], float]) -> None:
        """It is read at each scrape, so it is right even while the worker's loop is stuck."""
        self._gauges.setdefault(gauge, set()).add(())
        gauge.labels(*self._base).set_function(read)

    def drop(self, *gauges: Gauge, keep: Iterable[tuple[str, ...]] = ()) -> None:
        """With no gauge named, drops them all."""
        kept = {*keep}
        for gauge in gauges or list(self._gauges):
            for labels in self._gauges.get(gauge, set()) - kept:
                gauge.remove(*self._base, *labels)
                self._gauges[gauge].remove(labels)

    def describe(self, rulebook: Rulebook, schema_ids: Container[SchemaRef] = ()) -> None:
        """Starts the known counters at zero, and drops the gauges of versions and rules that are gone."""
        metrics, rules = self.all, [rule for rules in rulebook.rules for rule in rules]
        self._rulebook, self._schema_ids, self._disclosure = rulebook, schema_ids, Disclosure.of(rulebook.majors)
        self._follow_major_in_effect()
        # All majors take the newest's name and owner, so that an alert has one owner to go to.
        contracts = [major.contract for major in rulebook.majors]
        live = [
            (newest.name, str(each.version), newest.owner, each.status, newest.support)
            for newest in contracts[-1:]
            for each in contracts
        ]
        for info in live:
            self.set(metrics.info, 1, *info)
        self.drop(metrics.info, keep=live)
        for major in rulebook.majors:
            self.set(metrics.effective, major.effective_ms / 1000, major.contract.major)
        self.drop(metrics.effective, keep=[(each.major,) for each in contracts])
        self.set(metrics.enforced, len(rulebook.majors))
        self.set(metrics.only_written, only_written(rulebook.majors[-1]) if rulebook.majors else 0)
        labels = [label(rule) for rule in rules if isinstance(rule.test, RecordTest)]
        self.count_violations(dict.fromkeys([*labels, *map(built_in_label, BUILT_IN_RULES)], 0))
        for rule in (each for each in rules if each.foreign_key):
            metrics.unverified.labels(*self._base, rule.id)
        dates = {(it.contract.major, name): time for it in rulebook.majors for name, time in it.milestones.items()}
        for named, time_ms in dates.items():
            self.set(metrics.milestone, time_ms / 1000, *named)
        self.drop(metrics.milestone, keep=dates)

    def count_outcomes(self, outcomes: list[int]) -> None:
        for number, counter in enumerate(self._outcomes):
            counter.inc(outcomes.count(number))

    def count_usage(self, result: BatchResult) -> None:
        """Any id can stand in a record, so only those of the contract become labels."""
        for (version, schema), records in result.by_schema.items():
            major = major_of(Version.parse(version)) if version else "none"
            self.add(self.all.by_schema, records, major, str(schema) if schema in self._schema_ids else "other")
        self.add(self.all.drifted, result.drifted)
        for each in result.forecasts:
            outcomes = {"would_pass": each.would_pass, "would_reject": each.would_reject, "misfit": each.misfit}
            for outcome, records in outcomes.items():
                self.all.coming_records.labels(*self._base, each.major, outcome).inc(records)
            for labels, records in each.violations.items():
                self.add(self.all.coming_violations, records, each.major, *labels)

    def count_violations(self, counts: Mapping[Label, int]) -> None:
        for labels, count in counts.items():
            self.all.violations.labels(*self._base, *labels).inc(count)

    def show(self, verdicts: list[Verdict]) -> None:
        """A rule that a newer major has replaced gets no more verdicts, so its last one must not stay."""
        for verdict in {each.rule.id: each for each in sorted(verdicts, key=lambda each: each.end_ms)}.values():
            labels = _window_labels(verdict.rule)
            if self._disclosure.shows_measure(verdict.rule):
                value = self._disclosure.verdict(verdict).value
                self.set(self.all.window_value, float("nan") if value is None else value, *labels)
            self.set(self.all.window_passed, verdict.passed, *labels)
            for limit_labels, limit in _limits(verdict.rule).items():
                self.set(self.all.window_limit, limit, *limit_labels)
        self._follow_major_in_effect()

    def drop_windows(self) -> None:
        self._keep_windows([])

    def _follow_major_in_effect(self) -> None:
        rulebook = self._rulebook
        rules = rulebook.rules[rulebook.in_effect(now_ms())] if rulebook.majors else []
        self._keep_windows(rules)
        windows = (rule.test for rule in rules if isinstance(rule.test, Window))
        rates = (each for each in windows if isinstance(each.measure, ErrorRate) and not each.scope)
        limit = min((float(each.thresholds[0].limits[0] / 100) for each in rates), default=None)
        self.set_or_drop(self.all.error_rate_limit, limit)

    def _keep_windows(self, rules: list[Rule]) -> None:
        windows = [rule for rule in rules if isinstance(rule.test, Window)]
        self.drop(self.all.window_value, keep=map(_window_labels, filter(self._disclosure.shows_measure, windows)))
        self.drop(self.all.window_passed, keep=map(_window_labels, windows))
        self.drop(self.all.window_limit, keep=(labels for rule in windows for labels in _limits(rule)))


def _window_labels(rule: Rule) -> tuple[str, ...]:
    return rule.id, rule.dimension, rule.severity


def _limits(rule: Rule) -> dict[tuple[str, ...], float]:
    assert isinstance(rule.test, Window)
    measure = _MEASURES.get(type(rule.test.measure), "other")
    return {
        (rule.id, measure, each.operator + end): float(limit)
        for each in rule.test.thresholds
        for end, limit in zip((".lower", ".upper") if len(each.limits) > 1 else ("",), each.limits, strict=True)
    }


def only_written(major: Major) -> int:
    mine = (promise for promise in promises(major.contract) if promise.topic in ("", major.topic.name))
    return sum(promise.enforcement is Enforcement.WRITTEN for promise in mine)
