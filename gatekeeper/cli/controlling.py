"""What `pause`, `resume` and `waive` share."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaException

from gatekeeper.cli.render.output import remark, say
from gatekeeper.cli.settings import Settings
from gatekeeper.contract.model.literals import counted, first_few
from gatekeeper.contract.model.rules import BUILT_IN_RULES
from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.controls.stored import Control
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.clients import describe
from gatekeeper.kafka.reader import reporting_faults
from gatekeeper.registry.lookup import ContractLookup
from gatekeeper.service.controls.admin import APPLY_SECONDS, ControlAdmin


@contextmanager
def controlling(settings: Settings, topic: str) -> Iterator[ControlAdmin]:
    with reporting_faults(topic):
        yield ControlAdmin(settings.connect_kafka(), settings, topic)


def give(admin: ControlAdmin, control: Control, outcome: str) -> None:
    offset, group = admin.give(control), admin.settings.group
    say(outcome)
    try:
        applied, behind, is_served = admin.uptake(offset)
    except (KafkaException, UnavailableError) as fault:
        remark(f"warning: can't tell whether the workers have applied it: {describe(fault)}")
        return
    if applied:
        say(f"Applied by {counted(applied, 'worker')} of the group {group}.")
    if behind:
        remark(f"warning: not applied within {APPLY_SECONDS} s by {first_few(behind, 20)}")
    elif not applied:
        remark(f"warning: no worker of the group {group} is running; it applies when one starts")
    elif not is_served:
        remark("warning: none of them serves this topic now; `gatekeeper status` lists those that they do")


def check_waivable(settings: Settings, topic: str, rule_id: str) -> None:
    if rule_id in BUILT_IN_RULES:
        raise UsageError(f"{rule_id} is one of the service's own rules, which can't be waived")
    try:
        majors = ContractLookup(settings.connect_registry(), topic).live_majors()
    except UnavailableError as fault:  # An incident must not wait for the registry.
        remark(f"warning: can't check that the contract has the rule {rule_id}: {fault}")
        return
    rules = [rule for major in majors for rule in major.topic.rules]
    blocking = sorted({rule.id for rule in rules if rule.blocks})
    if not majors:
        raise UsageError(f"{topic} has no live contract, so it has no rule to waive")
    if rule_id not in blocking and any(rule.id == rule_id for rule in rules):
        raise UsageError(f"{rule_id} blocks no record, so there is nothing to waive; to quiet its alert, silence that")
    if rule_id not in blocking:
        hint = suggestion(rule_id, blocking) or f"its blocking rules are: {first_few(blocking, 20) or 'none'}"
        raise UsageError(f"no live version of the contract of {topic} has the rule {rule_id}; {hint}")
