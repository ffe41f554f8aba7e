"""Under which names an output topic's consumers look a schema up, by the strategies of the topic's live majors."""

import json
from collections.abc import Sequence

from gatekeeper.contract.model.contract import SubjectStrategy
from gatekeeper.contract.model.major import Major
from gatekeeper.formats.records import SchemaRef
from gatekeeper.formats.supported import schema_misfits, writer_schema

KEY = "key"
VALUE = "value"

_MOST_NAMES = 100


def names_by_topic(majors: Sequence[Major]) -> bool:
    return not majors or any(each.topic.subject_strategy is SubjectStrategy.TOPIC for each in majors)


def names_by_record(majors: Sequence[Major]) -> bool:
    """Together with the topic. A subject that is named after a record alone serves every topic as it is."""
    return any(each.topic.subject_strategy is SubjectStrategy.TOPIC_RECORD for each in majors)


def record_names(reference: SchemaRef, schema_type: str, text: str, majors: Sequence[Major] = ()) -> list[str]:
    """What a deserializer calls the schema's records. With `majors`, only the branches that one of them takes."""
    if schema_type == "JSON":
        names = [_title(text)]
    elif (writer := writer_schema(reference, schema_type, text)).branches:
        topics = [each.topic for each in majors if each.topic.format == writer.format]
        taken = (each for each in writer.branches if not majors or not all(schema_misfits(it, each) for it in topics))
        names = [each.full_name for each in taken]
    else:
        names = [writer.full_name]
    return [each for each in names if each not in ("", KEY)][:_MOST_NAMES]


def _title(text: str) -> str:
    try:
        title = json.loads(text).get("title")
    except (ValueError, AttributeError, RecursionError):
        return ""
    return title if isinstance(title, str) else ""
