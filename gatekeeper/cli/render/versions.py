"""What `versions` says."""

from typing import Any

from gatekeeper.cli.render.output import remark, say_table
from gatekeeper.registry.entries import TopicSubject


def say_versions(rows: list[dict[str, Any]], notes: list[str]) -> None:
    table = [["VERSION", "STATE", "REGISTERED", "TAKES EFFECT", "RETIRED", "SCHEMA ID"]]
    for row in rows:
        times = (f"{row[name][:19]}Z" if row[name] else "-" for name in ("registered", "effective", "retired"))
        table.append([row["version"], row["state"], *times, _ids(row["subjects"]) or "-"])
    say_table(table)
    for note in notes:
        remark(f"note: {note}")


def _ids(subjects: dict[str, dict[str, int]]) -> str:
    ids = {TopicSubject(topic, name): each for topic, named in subjects.items() for name, each in named.items()}
    labels = {each: each.topic * (len(subjects) > 1) if each.is_whole_topic else each.name for each in ids}
    return ", ".join(f"{label}: {ids[each]}" if label else str(ids[each]) for each, label in labels.items())
