"""What `register` would refuse, as far as git can tell: it is rehearsed on a registry that holds the earlier commit."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from gatekeeper.cli.contract_files import LoadedContracts
from gatekeeper.cli.git import Revision
from gatekeeper.cli.render.output import Located
from gatekeeper.cli.submissions import rival_files, submissions_of
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.governance.lint.linter import LintResult
from gatekeeper.registry.rehearsal import Rehearsal

_LONG_AGO_MS = 0
"""Git doesn't know when a version was registered. This way, no notice is still running."""


def refusals(loaded: LoadedContracts, earlier: Mapping[str, LintResult], revision: Revision) -> Iterator[Located]:
    """Only those that the change brings: what was refused before is not its author's to mend."""
    present = list(loaded.contracts.values())
    kept = {name: each for name, each in earlier.items() if each.contract and not _is_reverted(each.contract, present)}
    rehearsal, before, known = Rehearsal(), submissions_of(kept), set()
    rivals = rival_files(before)
    for name, submission in before.items():
        result = rivals.get(name) or rehearsal.register(submission, _LONG_AGO_MS)
        if isinstance(result, RefusalError):
            known.add((submission.contract.id, result.finding.code))
    after = submissions_of(loaded.files)
    rivals = rival_files(after)
    for file, submission in after.items():
        result, contract = rivals.get(file) or rehearsal.register(submission, now_ms()), submission.contract
        if not isinstance(result, RefusalError) or (contract.id, result.finding.code) in known:
            continue
        # A file that was raised to a new major may have left the old one live.
        if result.finding.code is Code.LAST_MAJOR and revision.had_other_major(Path(file), contract):
            continue
        yield Located(file, result.finding)


def _is_reverted(earlier: DataContract, present: list[DataContract]) -> bool:
    """A major that is dropped in favour of an older one is being rolled back."""
    own = [each for each in present if each.id == earlier.id]
    return bool(own) and all(each.version < earlier.version and each.major != earlier.major for each in own)
