"""Where a window begins and ends if not at multiples of its length, and which hours count."""

from dataclasses import dataclass, field
from datetime import UTC, timedelta, timezone, tzinfo

from gatekeeper.contract.model.literals import DAY_SECONDS

DAY_MS = DAY_SECONDS * 1000
WEEK_SECONDS = 7 * DAY_SECONDS


@dataclass(frozen=True)
class ActiveHours:
    spans: tuple[tuple[int, int], ...]
    """In seconds of the wall clock from Monday's midnight. They are in order, and none touches the next."""
    shown: str = field(compare=False)

    def covers(self, other: "ActiveHours") -> bool:
        return all(any(low <= start and end <= high for low, high in self.spans) for start, end in other.spans)


ALWAYS = ActiveHours(((0, WEEK_SECONDS),), "always")


@dataclass(frozen=True)
class LocalTime:
    """Windows have their length on the wall clock."""

    months: int = 0
    """If it is written in months or years, which have no one length."""


@dataclass(frozen=True)
class Schedule:
    """Each window runs from one of its times to the next."""

    cron: str


@dataclass(frozen=True)
class Deadline:
    """Each day has one window, from midnight."""

    second: int
    offset_seconds: int | None = None
    """From UTC, where it states its own."""

    @property
    def zone(self) -> tzinfo | None:
        return None if self.offset_seconds is None else timezone(timedelta(seconds=self.offset_seconds))

    def __str__(self) -> str:
        minutes, seconds = divmod(self.second, 60)
        clock = f"{minutes // 60:02}:{minutes % 60:02}" + f":{seconds:02}" * bool(seconds)
        return f"{clock} {self.zone or ''}".strip()


@dataclass(frozen=True)
class Calendar:
    edges: LocalTime | Schedule | Deadline | None = None
    """None where windows are aligned to the Unix epoch."""
    hours: ActiveHours = ALWAYS
    zone: str = str(UTC)
    """It stays UTC where nothing depends on it, so that the rule's stored windows do too."""

    @property
    def uses_zone(self) -> bool:
        has_own = isinstance(self.edges, Deadline) and self.edges.zone is not None
        return self.hours != ALWAYS or (self.edges is not None and not has_own)
