"""A file's text to a draft, whichever of the known formats it is in."""

from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Draft


def file_draft(text: str, stem: str, *, dialect: str | None = None) -> Draft:
    from gatekeeper.importers.avro import avro_draft

    if not text.strip():
        raise UsageError("the file is empty")
    return avro_draft(text)
