"""When a major takes effect, and what would cut its notice short."""

import shlex

from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.contract.model.literals import rfc3339, show_duration
from gatekeeper.registry.entries import ContractHistory, Entry
from gatekeeper.registry.majors import timing


def effective_ms(contract: DataContract, history: ContractHistory, now_ms: int) -> int:
    stated = contract.effective_from_ms
    if releases := history.majors.get(contract.major):
        if stated is None or stated == releases[-1].contract.effective_from_ms:
            return releases[-1].effective_ms
        if releases[-1].effective_ms <= now_ms < stated:
            message = f"major {contract.major} is in effect, so to put off its start would reject those who have moved"
            fix = f"leave gatekeeper.effectiveFrom as it was, or take the major back: {retire_command(contract)}"
            raise RefusalError(contract.position("gatekeeper.effectiveFrom"), Code.ALREADY_IN_EFFECT, message, fix)
        # A later version of a major may move its start, within the notice that its first one owed.
        now_ms, opening = releases[0].time_ms, releases[0].contract
    else:
        opening = contract
    notice_ms, promiser = _notice_owed(opening, history, now_ms)
    if stated is not None and notice_ms and stated < now_ms + notice_ms:
        message = f"{rfc3339(stated)} is too soon, as version {promiser} promises {show_duration(notice_ms)} of notice"
        fix = f"set it to {rfc3339(now_ms + notice_ms)} or later, or leave it out"
        raise RefusalError(contract.position("gatekeeper.effectiveFrom"), Code.NOTICE_TOO_SHORT, message, fix)
    return now_ms + notice_ms if stated is None else stated


def _notice_owed(opening: DataContract, history: ContractHistory, now_ms: int) -> tuple[int, str]:
    """The longest notice promised by the major in force or one that is waiting, and the version that promises it."""
    owed = [(0, "")]
    for major, (*_, release) in reversed(history.live_majors.items()):
        if major == opening.major or release.semver > opening.version:
            continue
        if release.contract.notice_ms:
            owed.append((release.contract.notice_ms, release.version))
        if release.effective_ms <= now_ms:
            break
    return max(owed)


def hastened_by(history: ContractHistory, retirement: Entry, others: list[Entry]) -> list[Entry]:
    """The majors under notice that would be the oldest left, in the contract or on one of their topics."""
    now_ms, after = retirement.time_ms, history.followed_by(retirement)
    if all(each.semver > retirement.semver and each.effective_ms > now_ms for each in others):
        return others
    waiting = ((each, topic) for topic in history.live_topics for each in timing(history, topic, now_ms).waiting)
    return [each for each, topic in waiting if each in timing(after, topic, now_ms).in_effect]


def retire_command(release: Entry | DataContract) -> str:
    return f"gatekeeper retire {shlex.quote(release.id)} --major {release.major}"


def forcing(release: Entry) -> str:
    return f"to retire it anyway, run: {retire_command(release)} --force"
