"""Choosing the version that a contract's changes need, and writing it."""

from semver import Version

from gatekeeper.contract.model.contract import DataContract, major_of
from gatekeeper.edit.document import Document, EditError
from gatekeeper.governance.bump import next_version, version_error
from gatekeeper.governance.changes import Bump, required_bump
from gatekeeper.governance.diff.contracts import diff


def needed_version(
    contract: DataContract, baseline: DataContract, newest: DataContract, spent: bool = False
) -> Version:
    """Its own version if that is enough. `newest` is of any major, so that a new major is a free one.

    `spent` says that the major of `newest` is retired.
    """
    changes = diff(baseline, contract)
    if not version_error(baseline, contract, changes):
        return contract.version
    version = next_version(baseline.version, required_bump(changes))
    return version if major_of(version) == baseline.major else new_major(contract, newest, spent)


def new_major(contract: DataContract, newest: DataContract, spent: bool = False) -> Version:
    """The next that is free, unless the newest version already means just this."""
    return next_version(newest.version, Bump.MAJOR) if spent or diff(newest, contract) else newest.version


def set_version(document: Document, version: Version) -> Document:
    root = document.root
    route = ("version",) if root["version"] else ("info", "version")
    node = root["version"] or root["info"]["version"]
    if "${" in node.prose():
        raise EditError(
            f"the version on line {node.position.line} comes from a variable, {node.prose()}; set that to {version}"
        )
    return document.replaced(route, node.prose().lstrip("vV"), str(version))
