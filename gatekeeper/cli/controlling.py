"""What `pause`, `resume` and `waive` share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from confluent_kafka import KafkaException

from gatekeeper.cli.render.output import remark, say
from gatekeeper.cli.settings import Settings
from gatekeeper.contract.model.literals import counted, first_few
from gatekeeper.contract.model.rules import BUILT_IN_RULES
from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.controls.stored import Control, Hold
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.clients import describe
from gatekeeper.kafka.reader import reporting_faults
from gatekeeper.registry.entries import contract_subject
from gatekeeper.registry.lookup import ContractLookup
from gatekeeper.registry.store import ContractStore
from gatekeeper.service.controls.admin import APPLY_SECONDS, ControlAdmin


@contextmanager
def controlling(settings: Settings, topic: str) -> Iterator[ControlAdmin]:
    with reporting_faults(topic):
        yield ControlAdmin(settings.connect_kafka(), settings, topic)


def give(admin: ControlAdmin, controls: Mapping[str, Control]) -> None:
    """Each is under the words for its outcome."""
    offset, group = admin.give(controls.values()), admin.settings.group
    for outcome in controls:
        say(outcome)
    try:
        applied, behind, is_served = admin.uptake(offset)
    except (KafkaException, UnavailableError) as fault:
        remark(f"warning: can't tell whether the workers have applied it: {describe(fault)}")
        return
    if applied:
        say(f"Applied by {counted(applied, 'worker')} of the group {group}.")
    if behind:
        remark(f"warning: not applied within {APPLY_SECONDS} s by {first_few(behind, 20)}; stop any that still runs")
    elif not applied:
        remark(f"warning: no worker of the group {group} is running; it applies when one starts")
        warn_if_new(admin)
    elif not is_served:
        remark("warning: none of them serves this topic now; `gatekeeper status` lists those that they do")


def warn_if_new(admin: ControlAdmin) -> None:
    group, known = admin.settings.group, admin.groups_that_ran()
    if known and group not in known:
        hint = suggestion(group, known) or f"these have: {first_few(known)}"
        remark(f"warning: the group {group} has never run on this cluster, so check --group; {hint}")


def is_outdated(settings: Settings, hold: Hold) -> bool:
    """Workers take seconds to find a corrected contract. To accept the rejections meanwhile would defeat it."""
    try:
        history = ContractStore(settings.connect_registry()).history(contract_subject(hold.basis.contract))
    except (UsageError, UnavailableError):  # An incident must not wait for the registry.
        return False
    return len(history.entries) > hold.basis.revision


def check_waivable(settings: Settings, topic: str, rule_ids: Sequence[str]) -> None:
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
