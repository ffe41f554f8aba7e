"""The custom properties that say what Protobuf needs and ODCS can't."""

from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.odcs.fields.properties import Declaration


def with_protobuf_detail(record: Field, declarations: dict[Path, Declaration], format_: str) -> Field:
    """The record's fields are already read."""
    return record
