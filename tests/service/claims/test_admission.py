"""Which worker may serve a topic, by what its group and the valid topic show of the past."""

import pytest

from gatekeeper.config import ServiceSettings
from gatekeeper.service.claims.admission import GroupRecord, ValidTopic, refusal
from gatekeeper.service.claims.stored import GroupMode, ValidClaim, standing

NEW, OF_THE_RELEASE = GroupRecord(None, has_checkpoints=False), GroupRecord(None, has_checkpoints=True)
ENFORCING, OBSERVING, ELSEWHERE = (
    GroupRecord(GroupMode(epoch=1, valid=valid), has_checkpoints=True) for valid in ("t.valid", "", "clean.t")
)
CLOSED = GroupRecord(GroupMode(epoch=2, is_closed=True), has_checkpoints=True)
ABSENT, EMPTY, FILLED = (ValidTopic(None, bool(n), lambda n=n: n > 1) for n in range(3))
OURS, THEIRS = (FILLED._replace(claim=ValidClaim(epoch=1, group=group)) for group in ("g", "rival"))


@pytest.mark.parametrize(
    ("mode", "record", "valid", "remedy"),
    [
        ("enforce", NEW, ABSENT, None),
        ("enforce", NEW, EMPTY, None),
        ("enforce", NEW, OURS, None),
        ("enforce", NEW, FILLED, "`gatekeeper take-over --from-group=NAME --group=g t`"),
        ("enforce", NEW, THEIRS, "`gatekeeper take-over --group=g t`"),
        ("enforce", OF_THE_RELEASE, FILLED, None),
        ("enforce", OF_THE_RELEASE, THEIRS, "`gatekeeper take-over --group=g t`"),
        ("enforce", OF_THE_RELEASE, ABSENT, "to step up, run `gatekeeper mode enforce --group=g t`"),
        ("enforce", OBSERVING, OURS, "to step up, run `gatekeeper mode enforce --group=g t`"),
        ("enforce", ENFORCING, FILLED, None),
        ("enforce", ELSEWHERE, ABSENT, "forwards it to clean.t, not to t.valid"),
        ("audit", NEW, THEIRS, None),
        ("audit", NEW, FILLED, None),
        ("audit", OBSERVING, FILLED, None),
        ("audit", ENFORCING, OURS, "to step down, run `gatekeeper mode audit --group=g t`"),
        ("observe", OF_THE_RELEASE, EMPTY, "to step down, run `gatekeeper mode observe --group=g t`"),
        ("observe", OF_THE_RELEASE, ABSENT, None),
        ("observe", OF_THE_RELEASE, THEIRS, None),
        ("observe", CLOSED, ABSENT, "`gatekeeper take-over` was interrupted"),
    ],
)
def test_a_refusal_names_the_explicit_act(mode, record, valid, remedy):
    reason = refusal(ServiceSettings(group="g", mode=mode), "t", record, valid)
    assert remedy in reason if remedy else not reason


def test_of_racing_claims_the_first_of_the_highest_epoch_stands():
    claims = [ValidClaim(epoch=epoch, group=group) for epoch, group in ((1, "a"), (2, "b"), (2, "c"), (1, "d"))]
    assert standing(claims).group == "b"
