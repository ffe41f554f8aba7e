"""What `drift` says."""

import json
from typing import Any

from gatekeeper.backtest.drift import MOST_FIELDS, Drift, UndeclaredField
from gatekeeper.cli.render.output import say, say_table
from gatekeeper.contract.model.fields import CONTAINERS, NUMBERS, TIMES, UNREADABLE, Kind, Type, show_path
from gatekeeper.contract.model.literals import counted, shown_time
from gatekeeper.contract.model.major import Major
from gatekeeper.formats.protocol import HIDDEN


def drift_report(newest: Major, drift: Drift, *, is_whole: bool) -> dict[str, Any]:
    needs_number = newest.topic.format == "protobuf"
    return {
        "topic": newest.topic.name,
        "contract": newest.contract.id,
        "records": drift.records,
        "drifted": drift.drifted,
        "first": None if drift.first_ms is None else shown_time(drift.first_ms),
        "whole_topic": is_whole,
        "more_fields": drift.is_cut,
        "fields": [
            {
                "field": show_path(each.path),
                "parent": show_path(each.path[:-1]),
                "types": [str(type_) for type_, _ in each.types.most_common()],
                "records": each.records,
                "first": shown_time(each.first_ms),
                "last": shown_time(each.last_ms),
                "schemas": sorted(each.schemas, key=str),
                "property": None if needs_number else _property(each, is_avro=newest.topic.format == "avro"),
            }
            for each in sorted(drift.fields.values(), key=lambda each: (each.first_ms, each.path))
        ],
    }


def say_drift(report: dict[str, Any]) -> None:
    fields, start = report["fields"], f" since {report['first']}" * bool(report["first"])
    read = f"{counted(report['records'], 'record')}{start}"
    say(
        f"{report['topic']}: {report['drifted']:,} of {read} have a field that the contract {report['contract']} lacks."
    )
    if fields:
        say()
        say_table([["FIELD", "TYPE", "RECORDS", "FIRST SEEN", "LAST SEEN", "SCHEMA ID"], *map(_row, fields)])
        say()
    if report["more_fields"]:
        say(f"Only the first {MOST_FIELDS} fields are listed.")
    if not report["whole_topic"]:
        say("Older records were not read; --since and --limit change that.")
    if any(each["field"].endswith(HIDDEN) for each in fields):
        say(f"{HIDDEN} stands for names that may be values. If an object is keyed by data, declare it as a map.")
    if drafts := [each for each in fields if not each["field"].endswith(HIDDEN)]:
        _say_remedy(report["topic"], drafts)


def _row(field: dict[str, Any]) -> list[str]:
    types, schemas = " or ".join(field["types"]) or "null", ", ".join(map(str, field["schemas"]))
    return [field["field"], types, f"{field['records']:,}", field["first"] or "-", field["last"] or "-", schemas or "-"]


def _say_remedy(topic: str, fields: list[dict[str, Any]]) -> None:
    say("To declare them, add these under properties, with a classification for any that is personal:")
    for each in sorted(fields, key=lambda each: each["parent"]):
        if stated := each["property"]:
            entries = ", ".join(f"{name}: {json.dumps(value)}" for name, value in stated.items())
            say(f"  - {{{entries}}}" + f"   # in {each['parent']}" * bool(each["parent"]))
        elif len(each["types"]) > 1:
            say(f"  # {each['field']} has several types, so any one that is declared would reject records.")
        else:
            say(f"  # Copy {each['field']} from the draft that `gatekeeper import topic:{topic}` prints.")
    say("Then run `gatekeeper edit bump FILE`, which makes it a minor version. Backtest it, and register it.")
    say("To reject such records instead, set gatekeeper.unknownFields to reject, in a major version.")


def _property(field: UndeclaredField, *, is_avro: bool) -> dict[str, str] | None:
    """None for a type that one line can't describe."""
    stated, types = {"name": field.path[-1], "logicalType": "string"}, set(field.types)
    if Type(Kind.DOUBLE) in types and not is_avro:
        types.discard(Type(Kind.LONG))
    if len(types) > 1:
        return None
    for type_ in types:
        if is_avro and type_.kind in CONTAINERS | UNREADABLE | {Kind.ENUM}:
            return None
        stated["logicalType"] = type_.logical_type
        stated |= {"physicalType": str(type_)} if is_avro or type_.kind in NUMBERS | TIMES else {}
    return stated
