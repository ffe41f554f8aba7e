"""Where each registered version of a contract stands, as plain data."""

from typing import Any

from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.registry.entries import ContractHistory, Entry
from gatekeeper.registry.majors import takes_over, timing


def version_rows(history: ContractHistory, now_ms: int) -> list[dict[str, Any]]:
    rows = []
    for release in history.releases:
        retirement, start_ms = history.retirements.get(release.major), history.start_ms(release.major)
        never_started = retirement and retirement.time_ms < start_ms
        rows.append(
            {
                "version": release.version,
                "major": release.major,
                "state": _state(history, release, now_ms),
                "registered": rfc3339(release.time_ms),
                "effective": None if never_started else rfc3339(max(start_ms, release.time_ms)),
                "retired": rfc3339(retirement.time_ms) if retirement else None,
                "schema_ids": release.schema_ids,
                "subjects": {
                    topic: {subject.name: each for subject, each in release.ids_on(topic).items()}
                    for topic in release.schema_ids
                },
            }
        )
    return rows


def _state(history: ContractHistory, release: Entry, now_ms: int) -> str:
    if release.major in history.retirements:
        return "rolled back" if release.major in history.rolled_back else "retired"
    if release is not history.majors[release.major][-1]:
        return "superseded"
    if history.start_ms(release.major) > now_ms:
        return "under notice"
    for topic in release.schema_ids:
        successors = [each for each in timing(history, topic, now_ms).in_effect if each.semver > release.semver]
        if not (successors and takes_over(history, successors[0], topic)):
            return "in effect"
    return "taken over"
