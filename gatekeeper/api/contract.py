"""A loaded contract, as programs use it."""

from collections.abc import Collection, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatekeeper.api.validator import Validator
from gatekeeper.api.violations import Violation
from gatekeeper.contract.model.contract import DataContract, Envelope, SubjectStrategy, Topic
from gatekeeper.contract.yaml.source import MAX_FILE_BYTES
from gatekeeper.environment import contract_variables
from gatekeeper.errors import UsageError
from gatekeeper.formats.avro.schema.compiler import illegal_names, schema_text
from gatekeeper.formats.languages import compiled_schemas
from gatekeeper.governance.lint.linter import lint

if TYPE_CHECKING:
    from pandera.polars import DataFrameSchema


class ContractError(ValueError):
    """The contract can't be used as asked. Where `lint` would give errors, the message has a line for each."""


def load_contract(path: str | PathLike[str], *, variables: Mapping[str, str] | None = None) -> "Contract":
    """Reads an ODCS file. `${NAME}` takes its value from `variables`, or from the environment if that is allowed.

    GATEKEEPER_VARIABLES lists the names that are.
    """
    with Path(path).open("rb") as file:
        linted = lint(file.read(MAX_FILE_BYTES + 1), contract_variables(variables or {}))
    if not linted.contract:
        errors = [each for each in linted.findings if each.severity == "error"]
        lines = (f"{path}:{each.position.line}:{each.position.column}: {each.code.name} {each}" for each in errors)
        raise ContractError("\n".join(lines))
    return Contract(linted.contract)


class Contract:
    """Made by `load_contract`. A method's `topic` is needed only when the contract has several.

    Its `event_type` is needed when the topic has several, unless records name their own, as JSON documents do.
    """

    def __init__(self, read: DataContract) -> None:
        self.id = read.id
        self.version = str(read.version)
        self.topics = tuple(topic.name for topic in read.topics)
        self._read = read
        self._validators: dict[str, Validator] = {}

    def __repr__(self) -> str:
        return f"<Contract {self.id} {self.version}>"

    def __reduce__(self) -> tuple[type["Contract"], tuple[DataContract]]:
        """For another process, which builds its own validators."""
        return Contract, (self._read,)

    def avro_schema(self, topic: str | None = None, *, event_type: str | None = None) -> str:
        """The exact text that `register` stores, which some registries need in order to find it."""
        chosen = self._topic(topic)
        if chosen.format == "protobuf" or chosen.envelope is Envelope.DEBEZIUM:
            owner = "a .proto file" if chosen.format == "protobuf" else "Debezium's own"
            raise ContractError(f"the schema of {chosen.name} is {owner}, so the contract has no Avro schema for it")
        if event_type is not None or not (chosen.uses_avro and chosen.subject_strategy is SubjectStrategy.TOPIC):
            chosen = self._object(topic, event_type)
        if illegal := next((finding for each in chosen.objects for finding in illegal_names(each)), None):
            raise ContractError(str(illegal))
        return compiled_schemas(chosen)[0].text if chosen.event_types else schema_text(chosen)

    def pandera_schema(
        self, topic: str | None = None, *, event_type: str | None = None, skip: Collection[str] = ()
    ) -> "DataFrameSchema":
        """For polars frames, with the service's own rule expressions as its checks. `skip` leaves rules out by id."""
        from gatekeeper.files.pandera.build import pandera_schema

        try:
            return pandera_schema(self._object(topic, event_type).as_table(), skip)
        except UsageError as fault:
            raise ContractError(str(fault)) from None

    def validate(
        self, records: Iterable[Mapping[str, Any]], topic: str | None = None, *, event_type: str | None = None
    ) -> list[Violation]:
        """Every violation of a record rule, and each key that repeats among these records, in order of row."""
        if isinstance(records, Mapping):
            raise TypeError("validate takes a list of records; for one, write validate([record])")
        if hasattr(records, "columns"):
            raise TypeError("validate takes a list of records; for a frame, use pandera_schema()")
        return self._validator(topic, event_type).validate(records)

    def _validator(self, topic: str | None, event_type: str | None = None) -> Validator:
        chosen = self._topic(topic)
        if event_type is not None or not chosen.event_type_field:
            chosen = self._object(topic, event_type)
        if chosen.title not in self._validators:
            self._validators[chosen.title] = Validator(chosen)
        return self._validators[chosen.title]

    def _object(self, topic: str | None, event_type: str | None) -> Topic:
        shared = self._topic(topic)
        if event_type is None and not shared.event_types:
            return shared
        objects = {each.record.label: each for each in shared.objects}
        if event_type in objects:
            return objects[event_type]
        wanted = "needs an event_type to be named" if event_type is None else f"has no event type {event_type!r}"
        raise ContractError(f"{shared.name} {wanted}; it has {', '.join(objects)}")

    def _topic(self, name: str | None) -> Topic:
        only = self.topics[0] if len(self.topics) == 1 else ""
        if chosen := self._read.topic(only if name is None else name):
            return chosen
        wanted = "needs a topic to be named" if name is None else f"has no topic {name!r}"
        raise ContractError(f"the contract {self.id} {wanted}; it has {', '.join(self.topics) or 'none'}")
