"""Writes into a draft what its sample shows: proposed rules, and what the records' keys hold."""

from collections.abc import Mapping
from copy import copy

from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.literals import counted, first_few
from gatekeeper.importers.draft import Draft, Element, Remarked, wire_name
from gatekeeper.importers.live.freshness import freshness
from gatekeeper.importers.live.keys import FoundKey
from gatekeeper.importers.live.profile import Profile, TopicProfile
from gatekeeper.importers.live.proposals import MIN_VALUES, Proposer
from gatekeeper.importers.render import flow_text
from gatekeeper.kafka.sample import Sample

_MIN_KEYS = 5
_HOW_TO_PROMOTE = (
    "The rules under `quality` were proposed from a sample, each with its evidence above it.\n"
    "As warnings they are counted, and reject nothing. To promote one, change its severity to error."
)


def annotate(draft: Draft, sampled: TopicProfile, sample: Sample, keys: Mapping[str, FoundKey]) -> None:
    """Each event type's rules come from its own records. `keys` are by event type."""
    if any(each.has_met_ciphertext for each in sampled.objects):
        draft.left_out.append("Rules: records with encrypted fields were left out, as ciphertext would mislead.")
    is_explained = False
    for index, profile in enumerate(sampled.objects):
        model, element, key = profile.topic, draft.objects[index], keys.get(profile.topic.event_type)
        if key and _is_primary(key, profile):
            element = _with_primary_key(element, key)
            columns = first_few([*map(show_path, key.test.reads)])
            draft.assumed.append(f"The table's primary key is {columns}, which the records' keys hold.")
        proposer = Proposer(profile, model.is_changelog(compacted=sample.compacted))
        element = proposer.annotated(element, model.record)
        if level := freshness(proposer, model.record, sample.taken_ms):
            draft.header.setdefault("slaProperties", []).append(level)
        remarks = [_HOW_TO_PROMOTE] if proposer.ids and not is_explained else []
        is_explained |= bool(remarks)
        remarks += [_key_remark(key)] if key and key.records >= _MIN_KEYS else []
        draft.objects[index] = Remarked(element, "\n".join(remarks)) if remarks else element
        if not proposer.ids:
            needed = f", and a rule needs {MIN_VALUES}" if profile.records < MIN_VALUES else ""
            cause = f"the sample has {counted(profile.records, 'readable record')}{needed}"
            proposer.left_out.append(f"Rules: none was proposed; {cause}.")
        draft.left_out += [_about(model, sentence) for sentence in proposer.left_out]


def _about(model: Topic, sentence: str) -> str:
    return f"{model.event_type}: {sentence}" if model.event_type else sentence


def _is_primary(key: FoundKey, profile: Profile) -> bool:
    """Debezium keys a change event by the table's primary key, unless it is told to use other columns."""
    is_whole = all(len(path) == 1 and not profile.column(path)["value"].has_nulls() for path in key.test.reads)
    return profile.topic.envelope is Envelope.DEBEZIUM and key.names_fields and is_whole


def _with_primary_key(element: Element, key: FoundKey) -> Element:
    names, columns = [name for (name,) in key.test.reads], [copy(each) for each in element["properties"]]
    for column in (each for each in columns if wire_name(each) in names):
        column["primaryKey"] = True
        if len(names) > 1:
            column["primaryKeyPosition"] = names.index(wire_name(column)) + 1
    return element | {"properties": columns}


def _key_remark(key: FoundKey) -> str:
    names = [*map(show_path, key.test.reads)]
    return (
        f"In all {key.records:,} records, the Kafka key equals {' and '.join(names)}. "
        "To enforce that, add to this object's customProperties:\n"
        f"  - {flow_text({'property': 'gatekeeper.key', 'value': names if len(names) > 1 else names[0]})}\n"
        f"  - {flow_text({'property': 'gatekeeper.keyFormat', 'value': key.test.format.value})}"
    )
