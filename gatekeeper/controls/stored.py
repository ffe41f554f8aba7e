"""The records of a group's controls topic. A stored format: see docs/reference/stored-formats.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from gatekeeper.engine.windows.stored import StoredValue


class Control(StoredValue):
    KIND: ClassVar[str]

    by: str
    time_ms: int
    reason: str

    def key(self, topic: str) -> str:
        return f"{topic}/{self.KIND}"


class Pause(Control):
    KIND = "pause"

    is_paused: bool = True
    """False for the `resume` that ends one."""
    ended: "Pause | None" = None
    """Compaction would otherwise leave no trace of it."""


class Waiver(Control):
    KIND = "waiver"

    rule: str
    until_ms: int
    """A waiver is withdrawn by one that has ended already."""
    ended: "Waiver | None" = None

    def key(self, topic: str) -> str:
        return f"{super().key(topic)}/{self.rule}"


class Basis(BaseModel):
    """What a topic's records are judged by."""

    model_config = ConfigDict(frozen=True)

    contract: str
    revision: int
    effective_ms: int
    """Of the newest major in effect."""
    waivers: dict[str, int] = {}
    """When each rule was waived."""

    def goes_beyond(self, other: "Basis") -> bool:
        """Workers learn of a contract's change at different times, and one that lags has nothing new."""
        return (
            self.contract != other.contract
            or (self.revision, self.effective_ms) > (other.revision, other.effective_ms)
            or not self.waivers.items() <= other.waivers.items()
        )


class Hold(Control):
    KIND = "hold"

    epoch: int
    """Each hold of a topic, and each lifting of one, has the next number."""
    rule: str
    major: str
    offsets: dict[int, int]
    """By partition, the last record of the flood that tripped it."""
    example: tuple[int, int]
    """The partition and offset of its first held record."""
    basis: Basis
    ended: "Hold | None" = None
    """The hold that this one lifts."""
    rejudged_until: dict[int, int] = Field(default={})
    """By partition. The records before this offset are judged by what is in effect now, whatever their timestamps."""

    @property
    def is_lifted(self) -> bool:
        return self.ended is not None


class Acceptance(Control):
    """Ends a hold, and lets its rejections become dead letters."""

    KIND = "acceptance"

    epoch: int


_KINDS: dict[str, type[Control]] = {each.KIND: each for each in (Pause, Waiver, Hold, Acceptance)}


@dataclass(frozen=True)
class TopicControls:
    """The latest of each kind. They include those that have ended."""

    latest: Mapping[str, Control | None] = field(default_factory=dict)
    """By the record's key, less the topic. None for one in a format that this release doesn't know."""

    def after(self, path: str, value: bytes | None) -> "TopicControls":
        if value is None:
            return TopicControls({name: each for name, each in self.latest.items() if name != path})
        try:
            return self.with_(_KINDS[path.partition("/")[0]].model_validate_json(value))
        except (KeyError, ValueError):
            return TopicControls({**self.latest, path: None})

    def with_(self, control: Control) -> "TopicControls":
        """A slow worker's record may come after a later one."""
        path = control.key("")[1:]
        known = self.latest.get(path)
        if isinstance(control, Hold | Acceptance) and isinstance(known, Hold | Acceptance):
            control = known if known.epoch > control.epoch else control
        return replace(self, latest={**self.latest, path: control})

    @property
    def history(self) -> list[Control]:
        """Oldest first."""
        latest = [each for each in self.latest.values() if each]
        ended = [each.ended for each in latest if isinstance(each, Pause | Waiver | Hold) and each.ended]
        return sorted([*ended, *latest], key=lambda each: each.time_ms)

    @property
    def unreadable(self) -> list[str]:
        return [path for path, each in self.latest.items() if each is None]

    @property
    def last_pause(self) -> Pause | None:
        pause = self.latest.get(Pause.KIND)
        return pause if isinstance(pause, Pause) else None

    @property
    def pause(self) -> Pause | None:
        return self.last_pause if self.last_pause and self.last_pause.is_paused else None

    @property
    def last_hold(self) -> Hold | None:
        hold = self.latest.get(Hold.KIND)
        return hold if isinstance(hold, Hold) else None

    @property
    def is_accepted(self) -> bool:
        acceptance, hold = self.latest.get(Acceptance.KIND), self.last_hold
        return isinstance(acceptance, Acceptance) and hold is not None and acceptance.epoch >= hold.epoch

    @property
    def hold(self) -> Hold | None:
        hold = self.last_hold
        return hold if hold and not hold.is_lifted and not self.is_accepted else None

    @property
    def next_epoch(self) -> int:
        return 1 + max((each.epoch for each in self.latest.values() if isinstance(each, Hold | Acceptance)), default=0)

    @property
    def waived_until(self) -> dict[str, int]:
        return {each.rule: each.until_ms for each in self.latest.values() if isinstance(each, Waiver)}

    def waivers(self, now_ms: int) -> dict[str, Waiver]:
        """Those in force, by rule."""
        found = (each for each in self.latest.values() if isinstance(each, Waiver))
        return {each.rule: each for each in found if each.time_ms < each.until_ms > now_ms}


NO_CONTROLS = TopicControls()
