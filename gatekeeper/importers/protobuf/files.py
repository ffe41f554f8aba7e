"""A `.proto` file, with the neighbours that it imports."""

import re
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath

from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.yaml.source import MAX_FILE_BYTES, decode
from gatekeeper.errors import UsageError
from gatekeeper.formats.protobuf.references import bundled
from gatekeeper.formats.protobuf.schema.loader import imported_names

_MAX_IMPORTS = 1000
_COMMENT = re.compile(r"//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_OPENING = re.compile(
    r"""\s*+((syntax|edition)\s*+=|package\s++[\w.]++\s*+;|import\s++(public\s++)?["']|(message|enum)\s++\w++\s*+\{)"""
)


def is_proto(text: str, name: PurePath) -> bool:
    """By how the text starts, or else by the file's name."""
    return bool(_OPENING.match(_COMMENT.sub(" ", text))) or name.suffix.lower() == ".proto"


def with_imports(text: str, path: Path) -> str:
    """As `protobuf_draft` takes it. An import is looked for from the file's folder and from each above it."""
    folders = path.absolute().parents
    found: dict[str, str] = {}
    pending = [text]
    while pending and len(found) < _MAX_IMPORTS:
        with suppress(ValueError):  # Drafting says what is wrong, and in which file.
            for name in imported_names(pending.pop()):
                relative = PurePosixPath(name)
                if name in found or relative.is_absolute() or ".." in relative.parts or relative.suffix != ".proto":
                    continue
                places = [*(folder / relative for folder in folders), path.parent / relative.name]
                if place := next((each for each in places if _is_another_file(each, path)), None):
                    found[name] = _text_of(place)
                    pending.append(found[name])
    return bundled(text, found)


def _is_another_file(place: Path, own: Path) -> bool:
    with suppress(OSError):
        return place.is_file() and not place.samefile(own)
    return False


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode(file.read(MAX_FILE_BYTES + 1)).text
    except (OSError, RefusalError) as fault:
        raise UsageError(f"it imports {path}, which can't be read: {fault}") from None
