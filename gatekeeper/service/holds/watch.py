"""One criterion's watch over one topic: which records are in doubt, and what the surveys have said of them."""

import logging
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache, partial

from confluent_kafka import KafkaException

from gatekeeper.engine.duplicates.in_step import written_times
from gatekeeper.engine.floods.criteria import Blame, Blamer, Criterion
from gatekeeper.engine.floods.ruling import FEW, Clearance, Flood
from gatekeeper.engine.floods.stretch import Doubt
from gatekeeper.engine.floods.trend import Reading, Trend, read_trend
from gatekeeper.engine.partition import PartitionResult
from gatekeeper.engine.rulebook import NEVER, Rulebook
from gatekeeper.errors import UnavailableError
from gatekeeper.executor import in_background
from gatekeeper.formats.protocol import Writers
from gatekeeper.kafka.clients import describe
from gatekeeper.service.holds.survey import Surveyor, SurveyQuestion

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 9.2
"""With the surveys that follow, a record in doubt waits for 10 s."""
_REST_SECONDS = 0.2
_EXCUSE_SECONDS = 10.0
_KNOWN_OFFSETS = 2_000
_LIVE_MS = 60_000
_CLOCK_SLACK_MS = 2_000


@dataclass
class _Watched:
    """One partition."""

    trend: Trend = field(default_factory=Trend)
    cleared_until: int = 0
    excused_until: float = 0.0
    judged_until: int = 0
    known: dict[int, Blame] = field(default_factory=dict)
    """By offset, its latest rejections that a survey can't find."""
    doubt: Doubt | None = None
    waits: deque[tuple[int, float]] = field(default_factory=deque)
    """Since when the records before each offset have been in doubt."""


class FloodWatch:
    def __init__(self, criterion: Criterion, rulebook: Rulebook, new_surveyor: Callable[[], Surveyor]) -> None:
        self._share, self._least_rejections = criterion.share, criterion.share * criterion.span
        self._blamer = Blamer(criterion, rulebook)
        self._surveyor = cache(new_surveyor)
        self._partitions: dict[int, _Watched] = {}
        self._readings: dict[int, Reading] = {}
        self._writers: Writers = {}
        self._survey: Future[Flood | Clearance] | None = None
        self._alarm_ms = NEVER
        """The timestamp from which a burst calls for a survey at once."""
        self._retry_at = 0.0
        self.problem = ""

    @property
    def doubts(self) -> dict[int, Doubt]:
        return {number: each.doubt for number, each in self._partitions.items() if each.doubt}

    def cut(self, partition: int) -> int | None:
        """The offset from which its records must wait."""
        watched = self._partitions.get(partition)
        return watched.doubt.offset if watched and watched.doubt else None

    def forget(self, partition: int) -> None:
        self._partitions.pop(partition, None)

    def doubts_any(self, results: Sequence[PartitionResult], writers: Writers, part: float, now_ms: int) -> bool:
        """Whether some of these records must wait. The worker holds that `part` of the topic's partitions."""
        rows = {each.batch.partition: self._read(each, writers, now_ms) for each in results if each.outcomes}
        self._readings = {number: self._readings[number] for number in rows}
        trends = (self._readings.get(number, each).trend for number, each in self._partitions.items())
        is_few = sum(each.burst for each in trends) <= FEW * part
        rejecting = [(each, self._readings[each.batch.partition]) for each in results if rows.get(each.batch.partition)]
        alarms = (each.batch.records.timestamps[row] for each, read in rejecting if (row := read.alarm_row) is not None)
        self._alarm_ms, doubted = min([self._alarm_ms, *alarms]), False
        if self._alarm_ms == NEVER and self._is_thin_flood(results, rows, part):
            self._alarm_ms = min(each.batch.records.timestamps[rows[each.batch.partition][0]] for each, _ in rejecting)
        for result, reading in rejecting:
            # What one partition shows plainly may be only a few rejections in each of the others.
            timestamps = result.batch.records.timestamps
            others = (row for row in rows[result.batch.partition] if timestamps[row] >= self._alarm_ms)
            beside_alarm = next(others, None) if reading.alarm_row is None else reading.alarm_row
            if found := [row for row in (beside_alarm, None if is_few else reading.burst_row) if row is not None]:
                self._doubt(result, min(found), now_ms)
                self._writers, doubted = writers, True
        return doubted

    def let_pass(self, results: Sequence[PartitionResult]) -> None:
        """The batch that was last asked about goes on to be committed."""
        for result in (each for each in results if each.outcomes):
            watched, next_offset = self._partitions[result.batch.partition], result.batch.next_offset
            watched.trend, watched.cleared_until = (
                self._readings[result.batch.partition].trend,
                max(watched.cleared_until, next_offset),
            )
            while watched.waits and watched.waits[0][0] <= next_offset:
                watched.waits.popleft()

    def advance(self, partitions: int, record_bytes: int) -> Flood | None:
        """Only once the records before the doubts have had their turn."""
        now = time.monotonic()
        if self._survey and self._survey.done():
            survey, self._survey = self._survey, None
            return self._take(survey, now)
        if not self._survey and now >= self._retry_at:
            began = min((each.waits[0][1] for each in self._partitions.values() if each.doubt), default=now)
            if self.doubts and (self._alarm_ms < NEVER or now >= began + _REST_SECONDS):
                question = self._question(partitions, record_bytes, now)
                self._survey = in_background("survey", partial(self._surveyor().answer, question))
            else:
                self._look_again()
        return None

    def _is_thin_flood(self, results: Sequence[PartitionResult], rows: Mapping[int, list[int]], part: float) -> bool:
        """Spread over many partitions, a flood that has ended makes no alarming burst in any."""
        judged = (each for each in results if each.outcomes)
        usual = sum(self._partitions[each.batch.partition].trend.usual_share * len(each.outcomes) for each in judged)
        return sum(map(len, rows.values())) > 2 * usual + max(FEW, self._least_rejections * part)

    def _read(self, result: PartitionResult, writers: Writers, now_ms: int) -> list[int]:
        """Returns the rows that count towards a flood, and have not been cleared."""
        number, records = result.batch.partition, result.batch.records
        watched = self._partitions.setdefault(number, _Watched())
        blames = self._blamer.blames(records, result.rejections, writers, now_ms) if result.rejections else {}
        if blames:
            earlier = range(records.offsets[0] - _KNOWN_OFFSETS, records.offsets[0])
            watched.known = {offset: each for offset, each in watched.known.items() if offset in earlier}
            watched.known |= {records.offsets[row]: each for row, each in blames.items() if each.needs_state}
        watched.judged_until = max(watched.judged_until, result.batch.next_offset)
        cleared, is_excused = (
            bisect_left(records.offsets, watched.cleared_until),
            time.monotonic() < watched.excused_until,
        )
        self._readings[number] = read_trend(
            watched.trend, [*blames], len(records), cleared, self._share, is_excused=is_excused
        )
        return [row for row in blames if row >= cleared]

    def _doubt(self, result: PartitionResult, row: int, now_ms: int) -> None:
        watched, records, now = self._partitions[result.batch.partition], result.batch.records, time.monotonic()
        # These records came after the partition was last found quiet. If that was lately, it shows their clock.
        quiet_ms, first_ms = result.batch.quiet_ms, written_times(records.timestamps)[0]
        is_off = now_ms < quiet_ms + _LIVE_MS and not quiet_ms - _CLOCK_SLACK_MS < first_ms < now_ms + _CLOCK_SLACK_MS
        watched.doubt = Doubt(records.offsets[row], records.timestamps[row], delay_ms=(quiet_ms - first_ms) * is_off)
        if not watched.waits or watched.waits[-1][0] < result.batch.next_offset:
            watched.waits.append((result.batch.next_offset, now))

    def _question(self, partitions: int, record_bytes: int, now: float) -> SurveyQuestion:
        watched, doubts = self._partitions, self.doubts
        for number, doubt in doubts.items():
            overdue = (offset for offset, since in watched[number].waits if now >= since + _PATIENCE_SECONDS)
            doubts[number] = doubt._replace(overdue_until=max(overdue, default=0))
        needs_state = any(max(watched[number].known, default=-1) >= each.offset for number, each in doubts.items())
        judged_until = {number: each.judged_until for number, each in watched.items()} if needs_state else None
        known = {number: each.known for number, each in watched.items()}
        return SurveyQuestion(partitions, doubts, record_bytes, self._writers, known, judged_until)

    def _take(self, survey: Future[Flood | Clearance], now: float) -> Flood | None:
        self._retry_at = now + _REST_SECONDS
        try:
            ruling, self.problem = survey.result(), ""
        except (KafkaException, UnavailableError) as fault:
            self.problem = describe(fault)
            log.warning("can't tell whether rejections are a flood, so they wait: %s", self.problem)
            return None
        if isinstance(ruling, Flood):
            return ruling
        for number, watched in self._partitions.items():
            watched.cleared_until = max(watched.cleared_until, ruling.until.get(number, 0))
            if number in ruling.excused:
                watched.trend = watched.trend._replace(usual_share=ruling.excused[number])
                watched.excused_until = now + _EXCUSE_SECONDS
        self._look_again()
        return None

    def _look_again(self) -> None:
        """The next batch takes all that waits, with what has come since."""
        self._alarm_ms = NEVER
        for watched in self._partitions.values():
            watched.doubt = None
