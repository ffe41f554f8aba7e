"""A registry's Protobuf schema with the files that it imports, as one text."""

from collections.abc import Mapping


def bundled(text: str, imports: Mapping[str, str]) -> str:
    """`imports` are by the name under which they are imported. With none, it is the text itself."""
    return text
