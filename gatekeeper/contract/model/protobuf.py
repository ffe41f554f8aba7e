"""What a contract says about its Protobuf alone."""

from dataclasses import dataclass

PROTOBUF_HINTS: frozenset[str] = frozenset()
"""The names of the custom properties."""


@dataclass(frozen=True)
class ProtobufDetail:
    """How a field is written in Protobuf, beyond what its values are."""
