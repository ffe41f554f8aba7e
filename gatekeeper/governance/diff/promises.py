"""Promises that reject no record, and that consumers rely on all the same: service levels and classifications."""

from collections.abc import Iterator

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, show_path
from gatekeeper.governance.changes import Change, ChangeCode

_RISING = ("public", "internal", "confidential", "restricted", "secret")


def service_level_changes(old: Topic, new: Topic) -> Iterator[Change]:
    for was in old.service_levels:
        successors = [each for each in new.service_levels if each.succeeds(was)]
        if any(each.keeps(was) for each in successors):
            continue
        name = f"the {was.name} of {show_path(was.path)}" if was.path else f"the {was.name}"
        if not successors:
            yield Change(ChangeCode.SERVICE_LEVEL_WEAKENED, new.position, f"{name}, {was.value}, is no longer promised")
            continue
        now = next((each for each in successors if each not in old.service_levels), successors[0])
        doubt = ", which may be less" * (now.keeps(was) is None)
        yield Change(
            ChangeCode.SERVICE_LEVEL_WEAKENED, now.position, f"{name} went from {was.shown} to {now.shown}{doubt}"
        )


def classification_change(old: Field, new: Field, *, is_inherited: bool) -> tuple[ChangeCode, str] | None:
    """`is_inherited` says that the field around it is no longer classified, which is reported there."""
    before, after = old.classification, new.classification
    if before not in ("", "public") and after in ("", "public"):
        return ChangeCode.CLASSIFICATION_REMOVED, f"is no longer classified as {before}"
    if old.hidden and not new.hidden and not is_inherited:
        return ChangeCode.CLASSIFICATION_REMOVED, "is no longer masked, or marked as personal"
    is_raised = {before, after} <= {*_RISING} and _RISING.index(after) > _RISING.index(before)
    if before not in ("", "public", after) and not is_raised:
        return ChangeCode.CLASSIFICATION_LOWERED, f"changed its classification from {before} to {after}"
    return None
