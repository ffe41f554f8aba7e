"""A finished comparison as plain data, which is what `--format json` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from gatekeeper.backtest.comparison import Comparison
from gatekeeper.backtest.score import RuleScore, Score
from gatekeeper.contract.model.literals import counted, first_few, rfc3339, shown_time
from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.rules import BUILT_IN_RULES
from gatekeeper.governance.coverage import Enforcement, promises
from gatekeeper.keystore.store import BYTES_PER_KEY

Report = dict[str, Any]

_SHORTEST_SAMPLE_MS = 1_000


def topic_report(comparison: Comparison) -> Report:
    sample, registered = comparison.sample, comparison.registered
    return {
        "topic": sample.topic,
        "records": comparison.records,
        "tombstones": comparison.tombstones,
        "first": shown_time(comparison.first_ms),
        "last": shown_time(comparison.last_ms),
        "candidate": _side(comparison.candidate.score, _judging(comparison), compacted=sample.compacted),
        "registered": _side(registered.score, registered.score.rulebook.majors, compacted=sample.compacted)
        if registered
        else None,
        "newly_rejected": comparison.newly_rejected if registered else None,
        "newly_accepted": comparison.newly_accepted if registered else None,
        "after_moving": _after_moving(comparison),
        "key_storage": _key_storage(comparison),
        "notes": _notes(comparison),
    }


def _judging(comparison: Comparison) -> list[Major]:
    """The candidate, and the other majors that would keep some of the records."""
    score = comparison.candidate.score
    majors = zip(score.rulebook.majors, score.rulebook.versions, strict=True)
    return [each for each, version in majors if each.contract is comparison.contract or score.by_version[version]]


def _after_moving(comparison: Comparison) -> Report | None:
    """What the candidate would make of the valid records that an older major keeps for now."""
    forecast = comparison.candidate.score.forecast
    if not forecast.major or len(_judging(comparison)) == 1:
        return None
    rules = {rule: records for (rule, _), records in forecast.violations.most_common()}
    return {"rejected": forecast.would_reject, "misfit": forecast.misfit, "rules": rules}


def _moving_notes(comparison: Comparison) -> Iterator[str]:
    for version, records in sorted(comparison.candidate.score.by_version.items()):
        if version not in ("", str(comparison.contract.version)):
            yield f"{version} would go on judging {counted(records, 'record')}, whose schema belongs to it"
    moving = _after_moving(comparison) or {}
    if rejected := moving.get("rejected"):
        rules = first_few([*moving["rules"]])
        yield f"once their producers move, the candidate would reject {rejected:,} of them, by {rules}"
    if misfit := moving.get("misfit"):
        yield f"the schema of {misfit:,} of them doesn't fit the candidate, so their producers must change"


def _key_storage(comparison: Comparison) -> Report | None:
    """What the candidate would remember once its horizons are full, if keys go on coming at the sample's rate."""
    score, sampled_ms = comparison.candidate.score, comparison.last_ms - comparison.first_ms
    if not score.new_keys or sampled_ms < _SHORTEST_SAMPLE_MS:
        return None
    horizons = score.rulebook.horizons
    keys = sum(count * horizons[name] // sampled_ms for name, count in score.new_keys.items())
    return {"horizon_ms": max(horizons.values()), "keys": keys, "disk_bytes": keys * BYTES_PER_KEY}


def _side(score: Score, majors: Sequence[Major], *, compacted: bool) -> Report:
    broken = [name for name in BUILT_IN_RULES if name in score.rules]
    promised: dict[str, tuple[Enforcement, str | None]] = dict.fromkeys(broken, (Enforcement.BLOCKED, None))
    versions = [str(major.contract.version) for major in majors]
    for major in majors:
        topic = major.topic
        changelog = topic.is_changelog(compacted=compacted)
        types = tuple(replace(each, changelog=changelog) for each in topic.event_types)
        as_served = replace(topic, changelog=changelog, event_types=types)
        for promise in promises(replace(major.contract, topics=(as_served,))):
            promised[promise.rule.id] = promise.enforcement, promise.detail
    return {
        "versions": versions,
        "judged_by": {version: score.by_version[version] for version in versions},
        "rejected": score.rejected,
        "rules": [
            {"rule": name, "enforcement": enforcement, "detail": detail}
            | _result(enforcement, score.rules.get(name, RuleScore()))
            | ({"unverified": score.unverified[name]} if name in score.unverified else {})
            | ({"unchecked": score.unchecked[name]} if name in score.unchecked else {})
            for name, (enforcement, detail) in promised.items()
        ],
    }


def _result(enforcement: Enforcement, score: RuleScore) -> Report:
    """What is only written has no result. One id may be a record rule in one live major, and not in another."""
    result: Report = {}
    if enforcement in (Enforcement.BLOCKED, Enforcement.COUNTED) or score.violations:
        result |= {"violations": score.violations, "examples": [each._asdict() for each in score.examples]}
    if enforcement is Enforcement.JUDGED or score.passed_windows or score.failed_windows:
        failures = [
            {"window_start": rfc3339(each.start_ms), "window_end": rfc3339(each.end_ms), "value": each.value}
            for each in score.failures
        ]
        result |= {"passed_windows": score.passed_windows, "failed_windows": score.failed_windows, "failures": failures}
    return result


def _notes(comparison: Comparison) -> list[str]:
    """What the numbers don't show."""
    partitions, score = comparison.sample.partitions, comparison.candidate.score
    notes = [*_moving_notes(comparison)]
    if blocked := [str(number) for number, sampled in partitions.items() if sampled.is_blocked]:
        notes.append(
            f"an open transaction hides the newest records of partition {', '.join(blocked)}, "
            "so the windows from there on have no verdict"
        )
    if score.rulebook.horizons and any(sampled.is_cut and sampled.span for sampled in partitions.values()):
        notes.append("duplicates of records from before the sample are not found")
    if score.rulebook.is_topic_wide and not comparison.candidate.is_topic_wide:
        notes.append("the setting unique_by_partition names this topic, so keys were compared in each partition")
    notes += [
        f"{rule} is not enforced on {counted(records, 'record')}, in which its field is encrypted"
        for rule, records in sorted(score.unchecked.items())
    ]
    causes = "; ".join(comparison.parent_notes) or "compaction may have erased their parents"
    notes += [
        f"{counted(records, 'record')} passed {rule} unverified, as {causes}"
        for rule, records in sorted(score.unverified.items())
    ]
    if score.deleted_records:
        notes.append(f"retention deleted {counted(score.deleted_records, 'record')} of the sample while it was read")
    if score.late_records and score.rulebook.window_definitions:
        notes.append(f"{counted(score.late_records, 'record')} came too late to count in a window")
    if comparison.sample.compacted and score.rulebook.window_definitions:
        notes.append("the topic is compacted, so older windows may lack records that they once held")
    return notes
