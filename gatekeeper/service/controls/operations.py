"""`pause`, `resume` and `waive`, as the command line and the console both run them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from confluent_kafka import KafkaException

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import counted, first_few
from gatekeeper.contract.model.rules import BUILT_IN_RULES
from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.controls.stored import Acceptance, Control, Hold, Pause, Waiver
from gatekeeper.controls.wording import command, moment
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.clients import describe
from gatekeeper.kafka.reader import reporting_faults
from gatekeeper.registry.entries import contract_subject
from gatekeeper.registry.lookup import ContractLookup
from gatekeeper.registry.store import ContractStore
from gatekeeper.service.controls.admin import APPLY_SECONDS, ControlAdmin
from gatekeeper.settings import Settings


@dataclass(frozen=True)
class ControlOperations:
    """For one topic. Each raises UsageError or UnavailableError."""

    settings: Settings
    topic: str
    say: Callable[[str], None]
    """Takes each outcome."""
    remark: Callable[[str], None]
    """Takes each warning."""

    def pause(self, reason: str) -> None:
        with self._admin() as admin:
            until = command(self.settings.group, ["resume"], self.topic)
            control = Pause(by=self.settings.operator, time_ms=now_ms(), reason=reason)
            self._give(admin, {f"{self.topic} is paused; its records wait until you run: {until}": control})

    def resume(self, reason: str, seen_ms: int | None = None) -> None:
        """`seen_ms` is the time of the pause or the hold that is meant, where the caller has shown one."""
        settings, topic = self.settings, self.topic
        with self._admin() as admin:
            by, pause, hold = settings.operator, admin.controls.pause, admin.controls.hold
            if (ended := pause or hold) and seen_ms not in (None, ended.time_ms):
                raise UsageError(f"{topic} has been paused, resumed or held since you looked; look again")
            # Who ends a pause may not know of a hold, so that takes a command of its own.
            if pause:
                still = f", but it is held: {hold.reason}; to accept that, run this command again" if hold else ""
                control = Pause(by=by, time_ms=now_ms(), reason=reason, is_paused=False, ended=pause)
                self._give(admin, {f"{topic} is no longer paused{still}": control})
            elif hold and _is_outdated(settings, hold):
                why = "its contract has changed, so workers will judge the held records again"
                self.say(f"{topic} needs no resume: {why}")
            elif hold:
                dlq = settings.output("dlq", topic)
                outcome = f"its rejections go to {dlq}, and it won't hold until they have fallen"
                acceptance = Acceptance(by=by, time_ms=now_ms(), reason=reason, epoch=hold.epoch)
                self._give(admin, {f"{topic} is no longer held; {outcome}": acceptance})
            else:
                self.say(f"{topic} has no pause and no hold in the group {settings.group}")
                self._warn_if_new(admin)

    def waive(self, rule_ids: Sequence[str], length_ms: int, reason: str) -> None:
        """A length of 0 withdraws the rules' waivers."""
        settings, topic, withdraw = self.settings, self.topic, not length_ms
        if not withdraw:
            _check_waivable(settings, topic, rule_ids, self.remark)
        with self._admin() as admin:
            now, waived = now_ms(), admin.controls.waivers(now_ms())
            if withdraw and (missing := [each for each in rule_ids if each not in waived]):
                others = f"; these have one: {', '.join(waived)}" * bool(waived)
                raise UsageError(f"{missing[0]} has no waiver on {topic} in the group {settings.group}{others}")
            new = partial(Waiver, by=settings.operator, time_ms=now, reason=reason, until_ms=now + length_ms)
            outcome = "blocks again" if withdraw else f"is counted, and blocks nothing, until {moment(now + length_ms)}"
            waivers = {
                f"{topic}: {each} {outcome}": new(rule=each, ended=waived[each] if withdraw else None)
                for each in rule_ids
            }
            self._give(admin, waivers)

    @contextmanager
    def _admin(self) -> Iterator[ControlAdmin]:
        with reporting_faults(self.topic):
            yield ControlAdmin(self.settings.connect_kafka(), self.settings, self.topic)

    def _give(self, admin: ControlAdmin, controls: Mapping[str, Control]) -> None:
        """Each is under the words for its outcome."""
        offset, group, remark = admin.give(controls.values()), self.settings.group, self.remark
        for outcome in controls:
            self.say(outcome)
        try:
            applied, behind, is_served = admin.uptake(offset)
        except (KafkaException, UnavailableError) as fault:
            remark(f"warning: can't tell whether the workers have applied it: {describe(fault)}")
            return
        if applied:
            self.say(f"Applied by {counted(applied, 'worker')} of the group {group}.")
        if behind:
            remark(
                f"warning: not applied within {APPLY_SECONDS} s by {first_few(behind, 20)}; stop any that still runs"
            )
        elif not applied:
            remark(f"warning: no worker of the group {group} is running; it applies when one starts")
            self._warn_if_new(admin)
        elif not is_served:
            remark("warning: none of them serves this topic now; `gatekeeper status` lists those that they do")

    def _warn_if_new(self, admin: ControlAdmin) -> None:
        group, known = self.settings.group, admin.groups_that_ran()
        if known and group not in known:
            hint = suggestion(group, known) or f"these have: {first_few(known)}"
            self.remark(f"warning: the group {group} has never run on this cluster, so check --group; {hint}")


def _is_outdated(settings: Settings, hold: Hold) -> bool:
    """Workers take seconds to find a corrected contract. To accept the rejections meanwhile would defeat it."""
    try:
        history = ContractStore(settings.connect_registry()).history(contract_subject(hold.basis.contract))
    except (UsageError, UnavailableError):  # An incident must not wait for the registry.
        return False
    return len(history.entries) > hold.basis.revision


def _check_waivable(settings: Settings, topic: str, rule_ids: Sequence[str], remark: Callable[[str], None]) -> None:
    if built_in := [each for each in rule_ids if each in BUILT_IN_RULES]:
        raise UsageError(f"{built_in[0]} is one of the service's own rules, which can't be waived")
    try:
        majors = ContractLookup(settings.connect_registry(), topic).live_majors()
    except UnavailableError as fault:
        remark(f"warning: can't check that the contract has {first_few(rule_ids)}: {fault}")
        return
    rules = [rule for major in majors for rule in major.topic.rules]
    blocking = sorted({rule.id for rule in rules if rule.blocks})
    if not majors:
        raise UsageError(f"{topic} has no live contract, so it has no rule to waive")
    for rule_id in (each for each in rule_ids if each not in blocking):
        if any(rule.id == rule_id for rule in rules):
            raise UsageError(f"{rule_id} blocks no record, so there is nothing to waive; silence its alert instead")
        hint = suggestion(rule_id, blocking) or f"its blocking rules are: {first_few(blocking, 20) or 'none'}"
        raise UsageError(f"no live version of the contract of {topic} has the rule {rule_id}; {hint}")
