"""A registry's Protobuf schema with the files that it imports, as one text."""

import json
from collections.abc import Mapping


def bundled(text: str, imports: Mapping[str, str]) -> str:
    """`imports` are by the name under which they are imported. With none, it is the text itself."""
    return json.dumps({"schema": text, "imports": dict(imports)}, sort_keys=True) if imports else text


def unbundled(text: str) -> tuple[str, dict[str, str]]:
    """Raises ValueError. Neither a `.proto` nor base64 can start with a brace."""
    if not text.startswith("{"):
        return text, {}
    try:
        bundle = json.loads(text)
        return str(bundle["schema"]), {name: str(each) for name, each in bundle["imports"].items()}
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise ValueError("it is neither a .proto file nor a descriptor in base64") from None
