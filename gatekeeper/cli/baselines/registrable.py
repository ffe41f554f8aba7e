"""What `register` would refuse, as far as git can tell: it is rehearsed on a registry that holds the earlier commit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from gatekeeper.cli.contract_files import LoadedContracts
from gatekeeper.cli.render.output import Located
from gatekeeper.cli.submissions import is_given_up, rival_files, submissions_of
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.governance.lint.linter import LintResult
from gatekeeper.registry.notice import retire_command
from gatekeeper.registry.rehearsal import Rehearsal
from gatekeeper.workspace.git import Revision

_LONG_AGO_MS = 0
"""Git doesn't know when a version was registered. This way, no notice is still running."""


def refusals(loaded: LoadedContracts, earlier: Mapping[str, LintResult], revision: Revision) -> Iterator[Located]:
    """Only those that the change brings: what was refused before is not its author's to mend."""
    present = list(loaded.contracts.values())
    kept = {name: each for name, each in earlier.items() if each.contract and not is_given_up(each.contract, present)}
    texts = {each.source.text for each in earlier.values()}
    edited = {each.contract.id for each in loaded.files.values() if each.contract and each.source.text not in texts}
    siblings = (each for name in sorted(edited) for each in revision.versions(name).values())
    kept |= {str(number): each for number, each in enumerate(siblings) if each not in earlier.values()}
    rehearsal = Rehearsal()
    known = {*_register_earlier(rehearsal, kept, {each.id for each in present if each.status != "retired"})}
    after = submissions_of(loaded.files)
    rivals = rival_files(after)
    for file, submission in after.items():
        result, contract = rivals.get(file) or rehearsal.register(submission, now_ms()), submission.contract
        if not isinstance(result, RefusalError) or (contract.id, result.finding.code) in known:
            continue
        if result.finding.code is Code.LAST_MAJOR:
            # A file that was raised to a new major may have left the old one live.
            if not revision.had_other_major(Path(file), contract):
                fix = f"run `{retire_command(contract)} --force`, and delete the file"
                yield Located(file, replace(result.finding, fix=fix))
        elif result.finding.code is not Code.ALREADY_IN_EFFECT:
            yield Located(file, result.finding)


def _register_earlier(
    rehearsal: Rehearsal, files: Mapping[str, LintResult], live_ids: set[str]
) -> Iterator[tuple[str, Code]]:
    """Yields the refusals, by contract id. A retired major is registered first, so that its number is spent."""
    submissions = submissions_of(files)
    rivals = rival_files(submissions)
    for name, submission in sorted(submissions.items(), key=lambda each: each[1].contract.version):
        contract = submission.contract
        if contract.status != "retired":
            result = rivals.get(name) or rehearsal.register(submission, _LONG_AGO_MS)
            if isinstance(result, RefusalError):
                yield contract.id, result.finding.code
        elif contract.id in live_ids:
            rehearsal.register(replace(submission, contract=replace(contract, status="active")), _LONG_AGO_MS)
            rehearsal.retire(contract, _LONG_AGO_MS)
