"""A registered major that is still live."""

from dataclasses import dataclass

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.rules import Milestone


@dataclass(frozen=True)
class Major:
    contract: DataContract
    """Its newest version."""
    topic: Topic
    schema_ids: frozenset[int] = frozenset()
    """What its versions registered for this topic, and what it took over from the major before it."""
    registered_ms: int = 0
    effective_ms: int = 0

    @property
    def milestones(self) -> dict[str, int]:
        """Its dates, such as `endOfLife`, by name. Of two with one name, the earlier counts."""
        dates = [rule.test for rule in self.topic.rules if isinstance(rule.test, Milestone)]
        return {each.name: min(it.time_ms for it in dates if it.name == each.name) for each in dates}

    def under_notice(self, time_ms: int) -> bool:
        return self.effective_ms > max(time_ms, self.registered_ms)
