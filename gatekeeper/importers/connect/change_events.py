"""Debezium's envelope, whose draft describes the table's row."""

from collections.abc import Collection

from gatekeeper.contract.model.change_events import AFTER, BEFORE, OPERATION

ENVELOPE_SETTING = "gatekeeper.envelope"


def is_change_event(field_names: Collection[str]) -> bool:
    return all(name in field_names for name in (BEFORE, AFTER, OPERATION, "source"))


def qualifier_of(full_name: str) -> str:
    """Debezium names a table's types `<prefix>.<schema>.<table>.Envelope` and `.Value`, after its default topic."""
    qualifier, _, name = full_name.rpartition(".")
    return qualifier if name in ("Envelope", "Value") and qualifier else full_name


def table_name(full_name: str, topic: str) -> str:
    """The topic's name keeps the characters that a schema's can't."""
    named, last = qualifier_of(full_name).rpartition(".")[2], topic.rpartition(".")[2]
    is_vague = named in ("", "Envelope", "Value") or named == last.replace("-", "_")
    return last if is_vague and last else named
