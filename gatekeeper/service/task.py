"""One topic as the worker serves it: its rules, where its records go, and whether they flow."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto

from polars.exceptions import PanicException

from gatekeeper.contract.model.rules import Target
from gatekeeper.controls.stored import Hold, Pause, Waiver
from gatekeeper.controls.wording import signed
from gatekeeper.engine.references.waiting import LONG_AGO
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.governance.retention import check_retention
from gatekeeper.kafka.clients import BATCH_RECORDS
from gatekeeper.keystore.database import KeyStoreError
from gatekeeper.registry.catalog import TopicContract
from gatekeeper.service.bug_report import bug_report
from gatekeeper.service.holds.guard import FloodGuard
from gatekeeper.service.monitoring.reporter import TopicReporter
from gatekeeper.service.references.follower import ParentFollower
from gatekeeper.service.routes import Route

RETRY_SECONDS = 5.0


class Flow(Enum):
    """In any state but FLOWING, records stay in the source topic."""

    FLOWING = auto()
    WAITING = auto()
    """A read, a write or the worker's own code failed. It is tried every few seconds, until a commit succeeds."""
    PAUSED = auto()
    """Its contract, a topic, a claim, the disk or a parent topic is in the way. Nothing is tried until that changes."""
    STOPPED = auto()
    """An operator has paused it, or it is held."""


class TopicTask:
    def __init__(self, contract: TopicContract, route: Route, reporter: TopicReporter, *, is_narrowed: bool) -> None:
        """It is narrowed if the operator has limited its unique keys to each partition."""
        self.topic = contract.topic
        self.contract = contract
        self.route = route
        self.reporter = reporter
        self._is_narrowed = is_narrowed
        self._rules_problem = self._disk_problem = self._controls_problem = self._parents_problem = ""
        self.parents: Mapping[Target, ParentFollower] = {}
        self.parents_obstacle = ""
        self.waivers: Mapping[str, Waiver] = {}
        self.pause: Pause | None = None
        self.hold: Hold | None = None
        self.rejudged_until: Mapping[int, int] = {}
        self.guard: FloodGuard | None = None
        self.is_controlled = False
        """Whether it obeys the group's controls yet."""
        self.rulebook = self._load()
        self.flow = Flow.FLOWING
        self.is_admitted = False
        """Whether the group's recorded mode is this worker's."""
        self.is_beside_old_workers = False
        """Whether workers of 0.1.0 share it. Until they have left, its keys are compared and stored as they do it."""
        self.is_isolated = False
        """Whether it may have made a commit fail. It then commits alone, so that its trouble can't be another's."""
        self.is_committing = False
        """Whether such a commit is under way."""
        self.needs_restore = False
        """Whether what is in memory may differ from what was committed."""
        self.record_limit = BATCH_RECORDS
        """Halved until the record that an output topic finds too large stands alone."""
        self.retry_at = 0.0
        self._enter(Flow.FLOWING)
        self._show_retention()
        self._review()

    @property
    def may_run(self) -> bool:
        is_due = self.flow is Flow.FLOWING or (self.flow is Flow.WAITING and time.monotonic() >= self.retry_at)
        return is_due and self.is_admitted and self.is_controlled and not self.is_committing

    @property
    def may_restore(self) -> bool:
        """One that is stopped is restored all the same, so that its lag shows and it can flow at once."""
        return self.may_run or (self.flow is Flow.STOPPED and self.is_admitted and not self.is_committing)

    @property
    def is_topic_wide(self) -> bool:
        """Whether one worker must read all its partitions."""
        return self.rulebook.is_topic_wide and not self._is_narrowed and not self.is_beside_old_workers

    @property
    def is_loading_parents(self) -> bool:
        """That can take minutes, so there is no use in filling memory with children."""
        followers = map(self.parents.get, self.rulebook.targets)
        return any(not each or each.report.standing.current_at == LONG_AGO for each in followers)

    def lacks_secret(self, checkpoint: Checkpoint) -> bool:
        is_plain = self.is_beside_old_workers and not checkpoint.key_epoch
        return bool(self.rulebook.horizons) and not checkpoint.key_secret and not is_plain

    def update(self, contract: TopicContract, route: Route) -> None:
        before = self.contract, self.route.compacted, self.route.retention_ms
        self.contract, self.route = contract, route
        if before != (contract, route.compacted, route.retention_ms):
            self.rulebook = self._load()
        self._show_retention()
        self._review()

    def waive(self, waivers: Mapping[str, Waiver]) -> None:
        if waivers != self.waivers:
            before, self.waivers = self.waivers, waivers
            if before.keys() != waivers.keys():
                self.rulebook = self._load()
                self._review()
            self.reporter.show_waivers(waivers)

    def obey(self, pause: Pause | None, hold: Hold | None, problem: str) -> None:
        """`problem` says why its controls can't be known."""
        if (pause, hold, problem) != (self.pause, self.hold, self._controls_problem):
            self.pause, self.hold, self._controls_problem = pause, hold, problem
            self.reporter.show_hold(hold)
            self._review()

    def note_disk(self, problem: str) -> None:
        if problem != self._disk_problem:
            self._disk_problem = problem
            self._review()

    def note_parents(self, problem: str, obstacle: str) -> None:
        """A problem pauses the topic. An obstacle only makes its children wait."""
        self.parents_obstacle = obstacle
        if problem != self._parents_problem:
            self._parents_problem = problem
            self._review()

    def wait(self, reason: str) -> None:
        if self.flow in (Flow.PAUSED, Flow.STOPPED):
            return
        # Without the client's timing, a retry that fails in the same way is not logged as news.
        reason = re.sub(r" \(after \d+ ?ms[^)]*\)", "", reason)
        if "Topic authorization failed" in reason:  # The client doesn't say for which topic.
            reason += f"; check the ACLs on {', '.join(filter(None, (self.topic, self.route.valid, self.route.dlq)))}"
        self.retry_at = time.monotonic() + RETRY_SECONDS
        self._enter(Flow.WAITING, reason)

    def recover(self) -> None:
        if self.flow is Flow.WAITING:
            self._enter(Flow.FLOWING)

    def committed(self) -> None:
        self.is_isolated, self.record_limit = False, min(2 * self.record_limit, BATCH_RECORDS)

    @contextmanager
    def containing_faults(self) -> Iterator[None]:
        """Whatever goes wrong in here stops this topic alone, and blames no record."""
        try:
            yield
        except KeyStoreError as fault:
            self.needs_restore = True
            self.wait(f"its unique keys and parents are on disk, and {fault}")
        except (Exception, PanicException) as fault:
            self.wait(bug_report(fault))

    def _load(self) -> Rulebook:
        route, self._rules_problem = self.route, ""
        try:
            rulebook = Rulebook(
                self.contract.majors, compacted=route.compacted, retention_ms=route.retention_ms, waived={*self.waivers}
            )
            self.reporter.show_rules(
                rulebook, self.contract.schema_ids, is_readable=not self.contract.problem, is_narrowed=self._is_narrowed
            )
        except (Exception, PanicException) as fault:
            self._rules_problem = bug_report(fault)
            return Rulebook([], compacted=False)
        return rulebook

    def _show_retention(self) -> None:
        route, rules = self.route, (rule for major in self.contract.majors for rule in major.topic.rules)
        limits = route.retention_ms, route.retention_bytes
        check = check_retention(self.topic, rules, *limits, is_known=route.has_config) if route.partitions else None
        self.reporter.show_retention(check)

    def _review(self) -> None:
        problems = self.contract.problem, self._rules_problem, self.route.problem, self._disk_problem
        if reason := next(filter(None, (*problems, self._controls_problem, self._parents_problem)), ""):
            self._enter(Flow.PAUSED, reason)
        elif self.pause or self.hold:
            self._enter(Flow.STOPPED, signed(self.pause) if self.pause else "")
        elif self.flow in (Flow.PAUSED, Flow.STOPPED):
            self._enter(Flow.FLOWING)

    def _enter(self, flow: Flow, reason: str = "") -> None:
        self.flow = flow
        self.reporter.show_pause(reason)
