"""The kinds of change between two versions of a contract, and the bump that each needs."""

from dataclasses import dataclass
from enum import Enum, IntEnum

from gatekeeper.contract.model.fields import Path
from gatekeeper.contract.model.findings import Position


class Bump(IntEnum):
    NONE = 0
    PATCH = 1
    MINOR = 2
    MAJOR = 3

    def __str__(self) -> str:
        return self.name.lower()


class ChangeCode(Enum):
    """Names are permanent. Each has its bump, and says whom it breaks."""

    ID_CHANGED = Bump.MAJOR, "The registry treats it as another contract, with no history."
    OBJECT_REMOVED = Bump.MAJOR, "Nothing is enforced for that topic's consumers any more."
    OBJECT_RENAMED = Bump.MAJOR, "Consumers' Avro readers refuse a record with another name."
    TOPIC_CHANGED = Bump.MAJOR, "Consumers of the old topic get no more records."
    FORMAT_CHANGED = Bump.MAJOR, "Consumers can't decode the new format."
    ENVELOPE_CHANGED = Bump.MAJOR, "Consumers look for the fields in the wrong place."
    SUBJECT_STRATEGY_CHANGED = Bump.MAJOR, "Producers look for their schemas in other subjects."
    EVENT_TYPE_ADDED = Bump.MAJOR, "Consumers get records of a type that they were told could not occur."
    EVENT_TYPE_REMOVED = Bump.MAJOR, "Producers that send it are rejected, and its consumers get no more."
    EVENT_TYPE_FIELD_CHANGED = Bump.MAJOR, "Consumers can't tell a record's type."
    RECORD_KEY_CHANGED = Bump.MAJOR, "Consumers that join, order or compact by the Kafka key get wrong results."
    KEY_FORMAT_CHANGED = Bump.MAJOR, "Consumers can't decode the key, and records go to other partitions."
    EPOCH_UNIT_CHANGED = Bump.MAJOR, "Consumers read its numbers as other times."
    FIELD_NUMBER_CHANGED = Bump.MAJOR, "Protobuf consumers no longer find the field."
    FIELD_NUMBER_REUSED = Bump.MAJOR, "Protobuf consumers read one field's values as another's."
    ONEOF_CHANGED = Bump.MAJOR, "Protobuf consumers lose a value when another of the oneof is set."
    FIELD_REMOVED = Bump.MAJOR, "Consumers that read it get nothing."
    FIELD_RENAMED = Bump.MAJOR, "Consumers that read the old name get nothing."
    TYPE_CHANGED = Bump.MAJOR, "Consumers fail on its values, or misread them."
    TYPE_RENAMED = Bump.MAJOR, "Consumers' generated classes no longer match."
    MEANING_CHANGED = Bump.MAJOR, "Consumers go on reading it the old way, and no type warns them."
    FIELD_MADE_REQUIRED = Bump.MAJOR, "Producers that leave it null are rejected."
    FIELD_MADE_OPTIONAL = Bump.MAJOR, "Consumers get nulls that they were told could not occur."
    REQUIRED_FIELD_ADDED = Bump.MAJOR, "Producers that don't send it are rejected."
    DEFAULT_CHANGED = Bump.MAJOR, "Records that lack the field are read differently, or not at all."
    ALIAS_REMOVED = Bump.MAJOR, "Records that use the old name no longer match the field."
    KEY_CHANGED = Bump.MAJOR, "Consumers that join or deduplicate on the key get wrong results."
    VALUES_ADDED = Bump.MAJOR, "Consumers get values that they were told could not occur."
    VALUES_OPENED = Bump.MAJOR, "Consumers that were told that the list is complete can get new values."
    VALUES_REMOVED = Bump.MAJOR, "Producers that send those values are rejected."
    RULE_ADDED = Bump.MAJOR, "Records that passed before can be rejected."
    RULE_TIGHTENED = Bump.MAJOR, "Records within the old limit can be rejected."
    PATTERN_CHANGED = Bump.MAJOR, "Values that matched can be rejected, and consumers get new shapes."
    RULE_REMOVED = Bump.MAJOR, "Consumers that rely on it get records that break it."
    RULE_DEMOTED = Bump.MAJOR, "Records that break it now reach consumers."
    UNIQUE_SCOPE_WIDENED = Bump.MAJOR, "Records that repeat a key of another partition are rejected."
    UNIQUE_SCOPE_NARROWED = Bump.MAJOR, "Consumers get records that repeat a key of another partition."
    REFERENCE_GRACE_SHORTENED = Bump.MAJOR, "Records whose parent comes within the old grace can be rejected."
    NOTICE_SHORTENED = Bump.MAJOR, "Consumers get less warning of a break than they were promised."
    SERVICE_LEVEL_WEAKENED = Bump.MAJOR, "Consumers that planned around the old level get less."
    SCHEMA_INCOMPATIBLE = Bump.MAJOR, "Old and new readers can't read each other's records."
    OBJECT_ADDED = Bump.MINOR, "Nobody: the topic is new."
    FIELD_ADDED = Bump.MINOR, "Nobody: records without it take null or its default."
    FIELD_RULE_ADDED = Bump.MINOR, "Nobody: records that lack the new fields pass the rule."
    OPEN_VALUES_ADDED = Bump.MINOR, "Nobody: consumers were told that the list may grow."
    SCHEMA_ADJUSTED = Bump.MINOR, "Nobody: old and new readers read each other's records."
    WATCH_ADDED = Bump.MINOR, "Nobody: warnings and window rules reject no record."
    WATCH_REMOVED = Bump.MINOR, "Nobody, but alerts on that rule stop firing."
    CLASSIFICATION_REMOVED = Bump.MINOR, "No program, but other tools may stop protecting its values."
    CLASSIFICATION_LOWERED = Bump.MINOR, "No program, but other tools may protect its values less."
    DEPRECATED = Bump.MINOR, "Nobody yet: consumers should plan to move."
    BOUND_RELAXED = Bump.PATCH, "No producer; consumers can get values beyond the old limit."
    THRESHOLD_MOVED = Bump.PATCH, "Nobody, but alerts on that rule fire at other times."
    REFERENCE_GRACE_EXTENDED = Bump.PATCH, "Nobody, but the records behind an orphan wait longer."
    TIMEZONE_CHANGED = Bump.PATCH, "Nobody, but that rule's windows begin and end at other times."
    ACTIVE_HOURS_CHANGED = Bump.PATCH, "Nobody, but that rule is judged in other hours."
    SCHEDULE_CHANGED = Bump.PATCH, "Nobody, but that rule is judged at other times."
    VALUES_CLOSED = Bump.PATCH, "Nobody: the list is now promised to be complete."
    MEANING_STATED = Bump.PATCH, "Nobody, if it is what the field always meant."
    DESCRIPTION_CHANGED = Bump.PATCH, "Nobody, unless the meaning changed: a person should check."
    STATUS_CHANGED = Bump.PATCH, "Nobody: records are judged as before."
    DOCUMENTATION_CHANGED = Bump.PATCH, "Nobody: no schema or rule is affected."

    def __init__(self, bump: Bump, breaks: str) -> None:
        self.bump = bump
        self.breaks = breaks


_BREAKS_ONLY_PRODUCERS = (
    ChangeCode.FIELD_MADE_REQUIRED,
    ChangeCode.REQUIRED_FIELD_ADDED,
    ChangeCode.VALUES_REMOVED,
    ChangeCode.RULE_ADDED,
    ChangeCode.RULE_TIGHTENED,
    ChangeCode.UNIQUE_SCOPE_WIDENED,
    ChangeCode.REFERENCE_GRACE_SHORTENED,
)


@dataclass(frozen=True)
class Change:
    code: ChangeCode
    position: Position
    """In the new file. For something removed, where its parent stands."""
    message: str
    paths: tuple[Path, ...] = ()
    """The fields that it is about, as the old version names them. With none, it is about every field."""
    topic: str = ""
    """As the old version names it. Empty for the whole contract."""
    event_type: str = ""
    """Empty for the whole topic."""

    @property
    def breaks_consumers(self) -> bool:
        return self.code.bump is Bump.MAJOR and self.code not in _BREAKS_ONLY_PRODUCERS


def required_bump(changes: list[Change]) -> Bump:
    return max((change.code.bump for change in changes), default=Bump.NONE)
