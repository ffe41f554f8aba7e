"""A source file's bytes to a draft, and the names that its user chooses for one."""

from pathlib import PurePath

from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.contract.model.names import TOPIC_NAME
from gatekeeper.contract.yaml.source import decode
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import AboutTopic, Draft, wire_name
from gatekeeper.importers.formats import file_draft


def source_draft(data: bytes, name: PurePath, dialect: str | None, *, is_on_disk: bool = True) -> Draft:
    """Raises UsageError. Only a file on this machine's disk has neighbours to import."""
    try:
        return file_draft(decode(data).text, name, dialect=dialect, is_on_disk=is_on_disk)
    except RefusalError as refusal:
        if refusal.finding.code is Code.FILE_TOO_LARGE:
            raise UsageError(f"{name}: {refusal.finding.message}; import the definitions without data") from None
        raise UsageError("{}:{}:{}: {}".format(name, *refusal.finding.position, refusal)) from None
    except RecursionError:
        raise UsageError(f"{name}: the file nests too deeply to be imported") from None
    except UsageError as fault:
        raise UsageError(f"{name}: {fault}") from None


def rename(draft: Draft, contract_id: str | None, topic: str | None) -> None:
    if topic is not None:
        if not TOPIC_NAME.fullmatch(topic):
            raise UsageError(f"--topic: {topic!r} is not a topic name")
        if len(topics := {*map(wire_name, draft.objects)}) > 1:
            raise UsageError(f"--topic names one topic, but the source describes {len(topics)}")
        draft.assumed = [each for each in draft.assumed if not isinstance(each, AboutTopic)]
        for each in draft.objects:
            rest = {key: each.pop(key) for key in list(each) if key != "name"}
            each.update({"physicalName": topic} | rest | {"physicalName": topic})
    if contract_id is not None:
        if not contract_id.strip():
            raise UsageError("--id is empty")
        draft.name = contract_id
