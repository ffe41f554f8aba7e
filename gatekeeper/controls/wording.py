"""Controls in words, and the commands that change them. The log, the status page and `status` say the same."""

import shlex

from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.contract.model.rules import BUILT_IN_RULES
from gatekeeper.controls.stored import Control, Hold, Waiver

DEFAULT_GROUP = ServiceSettings().group


def command(group: str, words: list[str], subject: str, *options: str) -> str:
    """For a shell. `subject` is the topic or the contract that it is about."""
    options += (f"--group={group}",) * (group != DEFAULT_GROUP)
    return shlex.join(["gatekeeper", *words, *options, *["--"] * subject.startswith("-"), subject])


def moment(time_ms: int) -> str:
    return f"{rfc3339(time_ms)[:19]}Z"


def signed(control: Control) -> str:
    return f"{control.reason} (by {control.by} at {moment(control.time_ms)})"


def waived(waiver: Waiver) -> str:
    return f"{waiver.rule} is waived until {moment(waiver.until_ms)}: {signed(waiver)}"


def ways_out(group: str, topic: str, hold: Hold) -> dict[str, str]:
    """Each command, by when it is the right one."""
    place = f"--partition={hold.example[0]}", f"--offset={hold.example[1]}"
    ways = {
        "to see a held record": command(group, ["dlq", "show"], topic, "--from-source", *place),
        "if the contract is wrong": "gatekeeper register FILE",
    }
    if hold.major:
        retire = command(DEFAULT_GROUP, ["retire"], hold.basis.contract, f"--major={hold.major}")
        ways[f"to roll major {hold.major} back"] = retire
    if hold.rule not in BUILT_IN_RULES:
        options = f"--rule={hold.rule}", "--for=1h", "--reason=TEXT"
        ways["to set the rule aside"] = command(group, ["waive"], topic, *options)
    return ways | {"if the producer is wrong": command(group, ["resume"], topic)}
