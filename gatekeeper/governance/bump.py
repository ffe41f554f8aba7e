"""Whether a version tells the truth about its changes."""

from semver import Version

from gatekeeper.contract.model.contract import DataContract, major_of
from gatekeeper.contract.model.findings import Code, Finding, error
from gatekeeper.governance.changes import Bump, Change, required_bump


def declared_bump(old: Version, new: Version) -> Bump:
    if new <= old:
        return Bump.NONE
    if major_of(old) != major_of(new):
        return Bump.MAJOR
    return Bump.MINOR if new.minor != old.minor else Bump.PATCH


def next_version(old: Version, bump: Bump) -> Version:
    if bump is Bump.MAJOR and old.major:
        return old.bump_major()
    return {Bump.NONE: old, Bump.PATCH: old.bump_patch()}.get(bump) or old.bump_minor()


def version_error(
    old: DataContract, new: DataContract, changes: list[Change], highest: Version | None = None
) -> Finding | None:
    """`highest` is of any major, so that the advice names a major that is free."""
    position, needed = new.position("version"), required_bump(changes)
    advised = next_version(old.version, max(needed, Bump.PATCH))
    if highest and major_of(advised) != old.major:
        advised = max(advised, next_version(highest, Bump.MAJOR))
    fix = f"set version: {advised}"
    if new.version < old.version:
        message = f"{new.version} is lower than the existing version {old.version}"
        return error(position, Code.VERSION_BEHIND, message, fix)
    # A retired file only ends its major, and is no version of its own.
    if (declared := declared_bump(old.version, new.version)) >= needed or new.status == "retired":
        return None
    causes = [change.message for change in changes if change.code.bump is needed]
    reason = causes[0] + (f" (and {len(causes) - 1} more)" if len(causes) > 1 else "")
    if new.version == old.version:
        message = f"the contract changed, but its version is still {old.version}: {reason}"
        return error(position, Code.VERSION_REUSED, message, fix)
    message = f"{old.version} to {new.version} is a {declared} bump, but a change needs a {needed} one: {reason}"
    return error(position, Code.BUMP_TOO_SMALL, message, fix)
