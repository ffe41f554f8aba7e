"""The contracts of one run, in the order in which they are registered."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations

from semver import Version

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.governance.lint.linter import LintResult
from gatekeeper.registry.planning import Submission


def submissions_of(
    files: Mapping[str, LintResult], *, include_drafts: bool = False, adopt_breaking: bool = False
) -> dict[str, Submission]:
    """By file."""
    found = {
        file: Submission(linted.contract, linted.source, linted.variables, adopt_breaking)
        for file, linted in files.items()
        if linted.contract and (include_drafts or linted.contract.status not in ("draft", "proposed"))
    }
    contracts = [each.contract for each in found.values()]
    live = sorted((each for each in contracts if each.status != "retired"), key=lambda each: each.version, reverse=True)
    # Parents first, or a worker could meet a child whose target it can't find yet.
    children = {each.id for each in live if any((key := it.foreign_key) and not key.target for it in each.rules)}

    def place(contract: DataContract) -> tuple[int, bool, Version]:
        return _turn(contract, contracts), contract.id in children, contract.version

    ordered = sorted(found.items(), key=lambda each: place(each[1].contract))
    newest = {(each.contract.id, each.contract.major): each.contract.version for _, each in ordered}
    return {
        file: replace(
            each, siblings=live, has_successor=each.contract.version < newest[each.contract.id, each.contract.major]
        )
        for file, each in ordered
    }


def _turn(contract: DataContract, others: list[DataContract]) -> int:
    """A rollback comes first, as it frees the older major. Any other retirement waits for its successor."""
    if contract.status != "retired":
        return 1
    return 0 if is_given_up(contract, [each for each in others if each.status != "retired"]) else 2


def is_given_up(contract: DataContract, remaining: Iterable[DataContract]) -> bool:
    """Whether its contract goes on in older majors only, which is a rollback."""
    own = [each for each in remaining if each.id == contract.id]
    return bool(own) and all(each.version < contract.version and each.major != contract.major for each in own)


def rival_files(submissions: Mapping[str, Submission]) -> dict[str, RefusalError]:
    """Two files that give one version two meanings are both refused, as neither has the better claim."""
    refusals = {}
    live = [(file, each.contract) for file, each in submissions.items() if each.contract.status != "retired"]
    for pair in combinations(live, 2):
        (_, first), (_, second) = pair
        if (first.id, first.version) == (second.id, second.version) and diff(first, second):
            for (file, contract), (other, _) in (pair, pair[::-1]):
                message = f"{other} gives {contract.id} {contract.version} another meaning"
                fix = "remove one of the two, or give it another version or id"
                refusals[file] = RefusalError(contract.position("version"), Code.VERSION_REUSED, message, fix)
    return refusals
