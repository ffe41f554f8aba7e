"""One file registered with other values for its variables, as for a second stage in the same registry."""

import re

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.contract.odcs.read import read_contract
from gatekeeper.governance.diff.contracts import diff
from gatekeeper.registry.entries import Entry


def check_stage(contract: DataContract, text: str, variables: dict[str, str], baseline: Entry) -> None:
    """Raises RefusalError if a new value moves the contract to other topics, or is all that changes its version."""
    shared = _mentioned(text) & _mentioned(baseline.text)
    if not (changed := sorted(name for name in shared if variables.get(name) != baseline.variables.get(name))):
        return
    unchanged = {name: value for name, value in variables.items() if name not in changed}
    if not (as_before := read_contract(text, baseline.variables | unchanged).contract):
        return
    names, registered = " and ".join(f"${{{name}}}" for name in changed), f"{baseline.id} {baseline.version}"
    staged_id = f"{contract.id}-${{{changed[0]}}}"
    fix = f"give each stage a registry or a context of its own, or put the variable in the id, as in {staged_id}"
    for before, after in zip(as_before.topics, contract.topics, strict=False):
        if before.name != after.name:
            message = (
                f"{registered} is registered here with another value of {names}, for the topic {before.name}, "
                f"and a version for {after.name} would take that contract over"
            )
            raise RefusalError(after.position, Code.VARIABLE_CHANGED, message, fix)
    if contract.version == baseline.semver and diff(as_before, contract) and not diff(baseline.contract, as_before):
        message = f"the file is unchanged, but {registered} is registered here with another value of {names}"
        fix += "; if the new value is meant for this stage, raise the version"
        raise RefusalError(contract.position("version"), Code.VARIABLE_CHANGED, message, fix)


def _mentioned(text: str) -> set[str]:
    return set(re.findall(r"\$\{(\w+)", text))
