"""What `register` says. Text is written as it happens, so that a run that dies has said what it did."""

from collections.abc import Iterator

from gatekeeper.cli.contract_files import LoadedContracts
from gatekeeper.cli.render import output
from gatekeeper.cli.render.diff import changes_json, say_changes
from gatekeeper.cli.render.majors import standing_notes
from gatekeeper.cli.render.output import Located, say
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.model.literals import counted, rfc3339
from gatekeeper.governance.changes import Change
from gatekeeper.governance.coverage import Enforcement, promises, update_caveats
from gatekeeper.registry.entries import Entry
from gatekeeper.registry.index import INDEX_SUBJECT
from gatekeeper.registry.majors import takes_over
from gatekeeper.registry.planning import Registration, VersionError


def pickup(result: Registration) -> str:
    if result.is_indexed:
        return "running services pick up the change within 30 s"
    return f"running services may take minutes to pick up the change, as this login may not write {INDEX_SUBJECT}"


class RegisterReport:
    def __init__(self, loaded: LoadedContracts, *, dry_run: bool, as_json: bool) -> None:
        self._findings = loaded.findings
        self._majors = {(contract.id, contract.major) for contract in loaded.contracts.values()}
        self.refused: list[DataContract] = []
        self._dry_run = dry_run
        self._as_json = as_json
        self._results: list[dict[str, object]] = []
        if not as_json:
            output.say_findings(self._findings)

    @property
    def has_errors(self) -> bool:
        return any(each.finding.severity == "error" for each in self._findings)

    def skipped(self, file: str, contract: DataContract) -> None:
        note = f"its status is {contract.status}; pass --include-drafts to register it"
        self._record(file, contract, "skipped", [], [note])

    def add(self, file: str, contract: DataContract, result: Registration | RefusalError) -> None:
        if isinstance(result, Registration):
            self._record(file, contract, result.action, result.changes, self._notes(contract, result))
            return
        self.refused.append(contract)
        self._findings.append(Located(file, result.finding))
        self._record(file, contract, "refused", result.changes if isinstance(result, VersionError) else [], [])
        if not self._as_json:
            output.say_findings(self._findings[-1:])

    def finish(self) -> None:
        if self._as_json:
            findings = output.findings_json(self._findings)
            output.say_json({"dry_run": self._dry_run, "contracts": self._results, "findings": findings})

    def _record(self, file: str, contract: DataContract, action: str, changes: list[Change], notes: list[str]) -> None:
        identity = {"file": file, "id": contract.id, "version": str(contract.version)}
        self._results.append({**identity, "action": action, "changes": changes_json(file, changes), "notes": notes})
        if not self._as_json:
            say_changes(file, changes)
            would = "would be " * (self._dry_run and action in ("registered", "published", "restored", "retired"))
            say(f"{file}: {contract.id} {contract.version} {would}{action}")
            for note in notes:
                say(f"  - {note}")

    def _notes(self, contract: DataContract, result: Registration) -> list[str]:
        if result.action == "skipped":
            return [f"its status is retired, and major {contract.major} was never registered here"]
        notes = [note for subject in result.subjects for note in subject.notes]
        notes += [*result.notes, *standing_notes(contract, result.history, self._majors)]
        if not (entry := result.entry) or entry.kind != "release":
            return notes if result.is_indexed else [*notes, pickup(result)]
        notes += [caveat for topic in contract.topics for caveat in update_caveats(topic)]
        found = promises(entry.contract)
        written = sum(each.enforcement is Enforcement.WRITTEN for each in found)
        notes.append(
            f"{counted(len(found) - written, 'promise')} enforced, {written} only written (see gatekeeper coverage)"
        )
        return [*notes, *self._timing(contract, entry, result)]

    def _timing(self, contract: DataContract, entry: Entry, result: Registration) -> Iterator[str]:
        history, is_coming = result.history, entry.effective_ms > entry.time_ms
        is_opening = len(history.majors[entry.major]) == 1 and entry.major != next(iter(history.live_majors))
        start = f"major {entry.major} takes effect " + (f"at {rfc3339(entry.effective_ms)}" if is_coming else "now")
        if is_opening and contract.notice_ms and not is_coming:
            yield f"{start}, as its own noticePeriod only binds the next major"
        taken = ", ".join(each.name for each in contract.topics if takes_over(history, entry, each.name))
        if is_sweeping := bool(taken) and (is_coming or is_opening):
            yield f"{start}, and from then on judges every record of {taken}; all producers must keep to it by then"
        elif is_coming:
            yield f"{start}; deploy its producers after that"
        if not is_coming and not self._dry_run:
            yield pickup(result) + "; deploy producers after that" * (not is_sweeping)
