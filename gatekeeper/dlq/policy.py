"""Which dead letters a replay sends."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from gatekeeper.contract.model.classification import Versions
from gatekeeper.contract.model.rules import OVERTAKEN, Key
from gatekeeper.dlq.display import as_records
from gatekeeper.dlq.states import LetterState, Receipts, state_of
from gatekeeper.engine.references.orphans import BEFORE_ALL, Parents, ParentsByTarget
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.engine.windows.timeline import REJECTED
from gatekeeper.formats.protocol import Writers
from gatekeeper.kafka.dead_letters import DeadLetter


class ReplayResult(StrEnum):
    SENT = "sent"
    SENT_BEFORE = "sent_before"
    DISMISSED = "dismissed"
    STILL_INVALID = "still_invalid"
    DUPLICATE = "duplicate"
    AUDIT_COPY = "audit_copy"
    CHANGELOG = "changelog"
    NO_KEY = "no_key"
    UNCHECKED_REPLAY = "unchecked_replay"
    REJECTED_AGAIN = "rejected_again"
    EXPIRED = "expired"
    REFUSED = "refused"


NOT_SENT = {
    ReplayResult.SENT_BEFORE: "already sent by an earlier replay",
    ReplayResult.DISMISSED: "skipped as dismissed (--include-dismissed)",
    ReplayResult.STILL_INVALID: "still invalid",
    ReplayResult.DUPLICATE: "skipped as duplicates (--include-duplicates)",
    ReplayResult.AUDIT_COPY: "skipped as audit copies, which consumers already received (--include-audit)",
    ReplayResult.CHANGELOG: "skipped, as a newer record in the changelog has the same key",
    ReplayResult.NO_KEY: "skipped, as without a Kafka key nothing shows whether the changelog has a newer record",
    ReplayResult.UNCHECKED_REPLAY: "skipped, as an earlier replay to the changelog did not look for newer records",
    ReplayResult.REJECTED_AGAIN: "skipped as replays that were rejected again (--include-replayed)",
    ReplayResult.EXPIRED: "skipped, as the source topic no longer holds the record",
    ReplayResult.REFUSED: "refused by the source topic: too large, lacking a key, or for a partition that is gone",
}


@dataclass(frozen=True)
class ReplayPolicy:
    rulebook: Rulebook
    versions: Versions
    compacted: bool
    included: Collection[ReplayResult] = ()
    """The reasons for skipping that the operator has overruled."""

    @property
    def is_changelog(self) -> bool:
        """Compaction lets an old record replace a newer one, whatever the contract says."""
        return self.compacted or any(major.topic.changelog for major in self.rulebook.majors)

    def reason_to_skip(self, letter: DeadLetter, receipts: Receipts) -> ReplayResult | None:
        state = state_of(letter, receipts)
        if state is LetterState.REPLAYED:
            return ReplayResult.SENT_BEFORE
        if state is LetterState.DISMISSED and ReplayResult.DISMISSED not in self.included:
            return ReplayResult.DISMISSED
        if OVERTAKEN in letter.rules:
            return ReplayResult.CHANGELOG
        reasons = {
            ReplayResult.AUDIT_COPY: letter.is_audit_copy,
            ReplayResult.DUPLICATE: self._is_duplicate(letter),
            # The service can refuse what passes here, such as a record too large. Each run would then send it again.
            ReplayResult.REJECTED_AGAIN: letter.replay_of is not None,
        }
        return next((result for result, applies in reasons.items() if applies and result not in self.included), None)

    def passing(
        self, letters: list[DeadLetter], writers: Writers, parents: ParentsByTarget, now_ms: int
    ) -> list[DeadLetter]:
        """Uniqueness is left to the service, which holds the keys. A proven orphan needs its parent to be found."""
        references = {rule.id for rules in self.rulebook.rules for rule in rules if rule.foreign_key}
        strict = {each: Parents(parents.get(each, Parents()).values, BEFORE_ALL) for each in self.rulebook.targets}
        rejected: set[int] = set()
        for was_orphan, known in ((False, parents), (True, strict)):
            rows = [row for row, each in enumerate(letters) if references.isdisjoint(each.rules) != was_orphan]
            records = as_records([letters[row] for row in rows], now_ms)
            outcomes = screen(self.rulebook, records, writers, now_ms, parents=known).outcomes
            rejected.update(row for row, outcome in zip(rows, outcomes, strict=True) if outcome == REJECTED)
        return [letter for row, letter in enumerate(letters) if row not in rejected]

    def _is_duplicate(self, letter: DeadLetter) -> bool:
        """By the version that judged it, since the rule may be gone now."""
        judges = [topic for number, topic in self.versions if number == letter.version]
        topics, broken = judges or [topic for _, topic in self.versions], letter.rules
        return any(rule.id in broken and isinstance(rule.test, Key) for topic in topics for rule in topic.rules)
