"""The records that pass today, and that no major would take once one is retired."""

from collections import Counter
from collections.abc import Sequence

from gatekeeper.contract.model.literals import counted, first_few, shown_time
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.engine.windows.timeline import UNKNOWN, VALID
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import UNFRAMED, Records, SchemaRef


class StrandedRecords:
    """Keys play no part: a duplicate says nothing of whether its producer has moved."""

    def __init__(self, topic: str, before: Sequence[Major], after: Sequence[Major]) -> None:
        self.topic = topic
        self.before, self.after = Rulebook(before, compacted=False), Rulebook(after, compacted=False)
        self.by_schema: Counter[SchemaRef | None] = Counter()
        self.last_ms = UNKNOWN

    def add(self, records: Records, writers: Writers, now_ms: int) -> None:
        """As if they arrived now, since it is the next records that matter."""
        arriving = records.part(0, len(records))
        arriving.timestamps = [now_ms] * len(records)
        old, new = (screen(each, arriving, writers, now_ms).outcomes for each in (self.before, self.after))
        for row, outcome in enumerate(old):
            if outcome == VALID and (new[row] != VALID or not self.after.majors):
                self.by_schema[records.schemas[row]] += 1
                self.last_ms = max(self.last_ms, records.timestamps[row])

    def __str__(self) -> str:
        ids = [each for each, _ in self.by_schema.most_common() if each != UNFRAMED]
        schemas = f" with schema {first_few(ids)}" * bool(ids)
        last = f", the last at {time}" if (time := shown_time(self.last_ms)) else ""
        return f"{self.topic} got {counted(self.by_schema.total(), 'record')}{schemas}{last}"
