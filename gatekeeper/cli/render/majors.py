"""What a contract's other majors mean for one file, which `register` and `diff` both point out."""

from collections.abc import Container, Iterator

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.registry.entries import ContractHistory
from gatekeeper.registry.notice import retire_command


def standing_notes(
    contract: DataContract, history: ContractHistory, given: Container[tuple[str, str]]
) -> Iterator[str]:
    """A file that is reverted in git changes nothing by itself. `given` holds the id and major of each file."""
    if contract.status == "retired":
        return
    if contract.major in history.retirements:
        yield f"major {contract.major} is retired, so this version judges no record"
        return
    for *_, newer in history.live_majors.values():
        if newer.semver > contract.version and (newer.id, newer.major) not in given:
            is_coming = newer.effective_ms > now_ms()
            state = f"takes effect at {rfc3339(newer.effective_ms)}" if is_coming else "goes on judging records"
            yield (
                f"the newer major {newer.major} ({newer.version}) is live, and {state}; "
                f"to take it back, run: {retire_command(newer)}"
            )
