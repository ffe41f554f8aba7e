"""Taking a new topic. Every job appends its claim to one subject, so the registry's order decides a race."""

import random
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.registry.claims import CLAIMS_SUBJECT, RENEW_MS, STANDS_MS, Claim, rivals
from gatekeeper.registry.client import Registry, RegistryError
from gatekeeper.registry.entries import ContractHistory
from gatekeeper.registry.planning import topic_taken
from gatekeeper.registry.schemas import RegisteredSchema

_DENIED = (401, 403, 404)  # Some registries hide a subject from a login that may not use it.
_COLLIDED = (409, 500)
_ATTEMPTS = 8
_PAUSE_SECONDS = 0.25
_OLD_IN_A_ROW = 3  # One claim from a slow clock must not hide those before it.


class ClaimLog:
    """The claims that are recent when a run first looks, and all that follow. Each is fetched once."""

    def __init__(self, registry: Registry, clock: Callable[[], int]) -> None:
        self.clock = clock
        self.claims: list[Claim] = []
        self.is_denied = False
        """Whether this login may not write claims, or may not read them."""
        self._registry = registry
        self._since_ms = clock() - STANDS_MS
        self._head: RegisteredSchema | None = None

    def append(self, claim: Claim) -> bool:
        """Writes it, and reads every claim before it. False if the login may not."""
        for attempt in range(1, _ATTEMPTS + 1):
            if not self.is_denied:
                self._write(claim, may_retry=attempt < _ATTEMPTS)
            self.catch_up()
            if self.is_denied or claim in self.claims:
                return claim in self.claims
            time.sleep(random.uniform(0, _PAUSE_SECONDS))  # Writes collided, or this node lags behind.
        if self._head:
            raise RegistryError(f"the registry doesn't show what was written to {CLAIMS_SUBJECT}; run again")
        self.is_denied = True
        return False

    def catch_up(self) -> None:
        try:
            latest = self._registry.version(CLAIMS_SUBJECT, "latest")
        except RegistryError as fault:
            if fault.status not in _DENIED:
                raise
            self.is_denied |= fault.status != 404  # That is also the answer before the first claim.
            return
        if self._head and latest.number > self._head.number:
            numbers = range(self._head.number + 1, latest.number)
            texts = [self._registry.version(CLAIMS_SUBJECT, number, deleted=True).text for number in numbers]
            self.claims += filter(None, map(Claim.from_schema, [*texts, latest.text]))
        elif latest != self._head:  # The first look, or the subject was deleted and made again.
            self.claims += reversed([each for each in self._recent(latest) if each not in self.claims])
        self._head = latest

    def _write(self, claim: Claim, *, may_retry: bool) -> None:
        try:
            self._registry.register(CLAIMS_SUBJECT, claim.to_schema())
        except RegistryError as fault:
            if fault.status in _DENIED:
                self.is_denied = True
                return
            if fault.status in _COLLIDED and may_retry:
                # Unrelated jobs meet at this subject, and Apicurio fails the later of two writes at one moment.
                head = self._head
                self.catch_up()
                if self._head != head and self.claims[-1:] != [claim]:
                    return
            # Without its status, a 409 isn't taken for an incompatible data schema.
            raise RegistryError(f"can't write to {CLAIMS_SUBJECT}: {fault}") from None

    def _recent(self, latest: RegisteredSchema) -> Iterator[Claim]:
        """Newest first. It goes by number, as some registries list only a subject's first 500 versions."""
        old = 0
        for number in range(latest.number, 0, -1):
            found = latest if number == latest.number else self._registry.find_version(CLAIMS_SUBJECT, number)
            if claim := Claim.from_schema(found.text) if found else None:
                yield claim
            old = 0 if claim and claim.time_ms > self._since_ms else old + 1
            if old == _OLD_IN_A_ROW:
                return


class Claimant:
    """One attempt to write one entry. It does nothing for topics that the contract already holds."""

    def __init__(
        self,
        log: ClaimLog,
        history_of: Callable[[str], ContractHistory],
        history: ContractHistory,
        contract_id: str,
        topics: Sequence[Topic],
    ) -> None:
        held = history.live_topics
        self._log = log
        self._history_of = history_of
        self._after = history.last_number
        self._id = contract_id
        self._topics = {topic.name: topic for topic in topics if topic.name not in held}
        self._attempt = uuid.uuid4().hex
        self._claimed_ms: int | None = None

    def check_free(self) -> None:
        """Raises RefusalError if another contract has taken a topic, or is about to. Writes nothing."""
        if self._topics:
            self._log.catch_up()
            self._give_way(None)

    def hold(self) -> None:
        """Call it before each write. It claims the topics, or renews an old claim, or raises RefusalError."""
        for _ in range(_ATTEMPTS):  # Claiming can itself take too long.
            now_ms = self._log.clock()
            if not self._topics or (self._claimed_ms is not None and 0 <= now_ms - self._claimed_ms < RENEW_MS):
                return
            self._claim(now_ms)
        raise RegistryError("the registry answers too slowly for a claim on a topic to hold; run again")

    def confirm(self) -> None:
        """Call it once the entry counts. A stalled write or a wrong clock can outwit a claim, but not unnoticed."""
        if self._topics:
            self._log.catch_up()
        for rival in dict.fromkeys(each.id for each in rivals(self._log.claims, self._id, self._topics, None)):
            for name in sorted(self._history_of(rival).live_topics & self._topics.keys()):
                message = f"this version was stored, but the contract {rival} took {name} at the same time"
                raise RefusalError(self._topics[name].position, Code.TOPIC_TAKEN, message, "retire one of the two")

    def notes(self, topic: str) -> list[str]:
        if topic not in self._topics or not self._log.is_denied:
            return []
        return [
            f"{topic}: couldn't check that no other contract takes it at the same moment; "
            f"let this login read and write the subject {CLAIMS_SUBJECT}"
        ]

    def _claim(self, now_ms: int) -> None:
        claim = Claim(id=self._id, topics=list(self._topics), after=self._after, time_ms=now_ms, attempt=self._attempt)
        is_stored = self._log.append(claim)
        try:
            self._give_way(claim if is_stored else None)
        except RefusalError:
            with suppress(RegistryError):  # It lapses anyway.
                self._log.append(claim.model_copy(update={"kind": "withdrawal"}))
            raise
        self._claimed_ms = now_ms

    def _give_way(self, own: Claim | None) -> None:
        # Before the histories: a claim that had lapsed by then has no entry still to come.
        now_ms = self._log.clock()
        earlier = rivals(self._log.claims, self._id, self._topics, own)
        histories = {rival: self._history_of(rival) for rival in dict.fromkeys(each.id for each in earlier)}
        for rival, history in histories.items():
            for name in sorted(history.live_topics & self._topics.keys()):
                raise topic_taken(self._topics[name], rival)
        for claim in earlier:
            if claim.is_pending(histories[claim.id], now_ms):
                topic = next(self._topics[name] for name in claim.topics if name in self._topics)
                message = f"{topic.name} was claimed first by the contract {claim.id}, which is being registered"
                fix = f"change one of them; if that run died, run again after {rfc3339(claim.time_ms + STANDS_MS)}"
                raise RefusalError(topic.position, Code.TOPIC_TAKEN, message, fix)
