"""The names that Kafka and Avro allow."""

import re
import unicodedata

from gatekeeper.contract.model.findings import Code, Finding, Position, error

TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")
AVRO_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def illegal_topic(name: str, position: Position) -> Finding | None:
    if TOPIC_NAME.fullmatch(name):
        return None
    fix = "set physicalName to the topic, using letters, digits, '.', '_' and '-'"
    return error(position, Code.INVALID_NAME, f"{name!r} is not a legal Kafka topic name", fix)


def legal_name(text: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    name = re.sub(r"[^A-Za-z0-9_]", "_", plain)
    return name if AVRO_NAME.fullmatch(name) else f"_{name}"
