"""One file registered with other values for its variables, as for a second stage in the same registry."""

import re

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.contract.odcs.read import read_contract
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.registry.entries import ContractHistory, Entry


def check_stage(
    contract: DataContract, text: str, variables: dict[str, str], baseline: Entry | None, history: ContractHistory
) -> None:
    """Raises RefusalError if a new value moves the contract to other topics, or is all that changes its version."""
    if not baseline or baseline.major not in history.live_majors:
        return
    shared = _mentioned(text) & _mentioned(baseline.text)
    if not (changed := sorted(name for name in shared if variables.get(name) != baseline.variables.get(name))):
        return
    unchanged = {name: value for name, value in variables.items() if name not in changed}
    if not (as_before := read_contract(text, baseline.variables | unchanged).contract):
        return
    names, registered = " and ".join(f"${{{name}}}" for name in changed), f"{baseline.id} {baseline.version}"
    for before, after in zip(as_before.topics, contract.topics, strict=False):
        if before.name != after.name:
            message = (
                f"{registered} is registered here with another value of {names}, for the topic {before.name}, "
                f"and a version for {after.name} would take that contract over"
            )
            stage = max(changed, key=lambda name: _spells(variables.get(name), after.name, before.name))
            raise RefusalError(after.position, Code.VARIABLE_CHANGED, message, _remedy(contract, stage))
    if contract.version == baseline.semver and diff(as_before, contract) and not diff(baseline.contract, as_before):
        message = f"the file is unchanged, but {registered} is registered here with another value of {names}"
        fix = f"{_remedy(contract, changed[0])}; if the new value is meant for this stage, raise the version"
        raise RefusalError(contract.position("version"), Code.VARIABLE_CHANGED, message, fix)


def _spells(value: str | None, new_topic: str, old_topic: str) -> int:
    """How much of the new name a variable's value accounts for."""
    return len(value) if value and value in new_topic and value not in old_topic else 0


def _remedy(contract: DataContract, variable: str) -> str:
    staged_id = f"{contract.id}-${{{variable}}}"
    return f"give each stage a registry or a context of its own, or put the variable in the id, as in {staged_id}"


def _mentioned(text: str) -> set[str]:
    return set(re.findall(r"\$\{(\w+)", text))
