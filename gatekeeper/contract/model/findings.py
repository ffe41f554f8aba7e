"""What is wrong with a contract, and where."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple, Self


class Position(NamedTuple):
    line: int = 1
    column: int = 1


class Code(Enum):
    """Names are permanent: scripts match on them. Values are the reference's text."""

    FILE_UNREADABLE = "The file can't be opened."
    FILE_TOO_LARGE = "The file is over 2 MiB, or its aliases expand beyond reason."
    FILE_TOO_DEEP = "Properties nest more than 32 levels deep, or the YAML more than 120."
    ENCODING = "The file is not UTF-8, UTF-16 or UTF-32 text."
    YAML_SYNTAX = "The file is not one YAML or JSON document."
    DUPLICATE_KEY = "A key appears twice in one mapping."
    NOT_ODCS = "The file is not an ODCS v3 contract."
    NONSTANDARD = "A spelling that the declared ODCS version lacks, read by its obvious meaning."
    UNKNOWN_KEY = "A key that the standard doesn't define. It is ignored."
    MISSING_KEY = "Something that the contract needs is absent."
    INVALID_VALUE = "A value has the wrong shape or can't be understood."
    UNSET_VARIABLE = "A `${VARIABLE}` has no value and no default."
    UNNAMED_VARIABLE = "A `${VARIABLE}` is set in the environment, but the caller has not named it."
    INVALID_VERSION = "The version is not a semantic version."
    INVALID_NAME = "A field or topic name that Avro or Kafka doesn't allow."
    DUPLICATE_NAME = "Two fields, aliases, topics, rules or contracts have the same name."
    FORMAT = "The Kafka server's `format` is absent or not supported."
    UNKNOWN_TYPE = "A type has no Avro equivalent."
    ASSUMED_TYPE = "A type is incomplete, and a default was assumed."
    TYPE_TOO_NARROW = "An integer's bounds reach beyond what its Avro type holds."
    INVALID_DEFAULT = "A default doesn't fit its field's type."
    UNKNOWN_SETTING = "A `gatekeeper.*` custom property doesn't exist, or not at this level."
    UNKNOWN_FIELD = "A rule names a field that the object lacks."
    INVALID_RULE = "A rule can't run, or can never hold."
    NOT_ENFORCED = "A rule looks enforceable, but is only written."
    ASSUMED_WINDOW = "A `rowCount` rule has no stated window."
    ASSUMED_TIMESTAMP = "A freshness rule names no time field, so it uses the Kafka timestamp."
    ASSUMED_TIMEZONE = "A deadline, a schedule or active hours have no `gatekeeper.timezone`, so they are in UTC."
    EXCLUSIVE_BOUND = "`mustBeBetween` excludes its bounds, and one of them is 0."
    CLOSED_VALUES = "`gatekeeper.openValues` is on a field with no list, or on an Avro enum with no default."
    INVALID_SCHEMA = "An Avro library refuses the compiled schema."
    BUMP_TOO_SMALL = "The changes need a larger version bump than the one declared."
    VERSION_REUSED = "The version is already registered with another meaning."
    VERSION_BEHIND = "The version is below the newest of its major, or its major is retired."
    VARIABLE_CHANGED = "The contract is registered with another value of a variable, as for another stage."
    OLD_MAJOR_SCHEMA = "A major's schema can't change while a newer live major has its topic."
    INCOMPATIBLE_SCHEMA = "The schema is not compatible with those that it must be compatible with."
    TOPIC_TAKEN = "The topic belongs to another contract, or to the service."
    ADOPTION_REFUSED = "The subject's latest schema doesn't fit the contract."
    NOTICE_TOO_SHORT = "`gatekeeper.effectiveFrom` is sooner than the notice period allows."
    ALREADY_IN_EFFECT = "`gatekeeper.effectiveFrom` would put off a major that has taken effect."
    ENTRY_TOO_LARGE = "The contract or its schema is too large for a registry to store."
    NOT_REGISTERED = "The contract, version or major is not in the registry."
    LAST_MAJOR = "Retiring the last live major would turn enforcement off."
    NOTICE_RUNNING = "Retiring the major in effect would cut the next one's notice short."
    MAJOR_IN_USE = "Records still arrive that only this major takes, or a data product still needs it."
    NOT_ODPS = "The file is not an ODPS data product."
    UNREADABLE_ENTRY = "A contract stored in the registry can't be read by this release."


@dataclass(frozen=True, order=True)
class Finding:
    position: Position
    severity: Literal["error", "warning"]
    code: Code = field(compare=False)
    message: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.message}; {self.fix}" if self.fix else self.message


def error(position: Position, code: Code, message: str, fix: str = "") -> Finding:
    return Finding(position, "error", code, message, fix)


def warning(position: Position, code: Code, message: str, fix: str = "") -> Finding:
    return Finding(position, "warning", code, message, fix)


class RefusalError(Exception):
    """Ends work that can't go on past one finding."""

    def __init__(self, position: Position, code: Code, message: str, fix: str = "") -> None:
        self.finding = error(position, code, message, fix)
        super().__init__(str(self.finding))

    @classmethod
    def of(cls, finding: Finding) -> Self:
        return cls(finding.position, finding.code, finding.message, finding.fix)


class NotEnforceableError(Exception):
    """The promise is understood, but can't be checked on a topic. It is reported as only written."""


class AlreadyReportedError(Exception):
    """Part of the rule could not be read, and a finding says why."""
