"""The writes to a topic's subjects: schemas, compatibility levels, and taking a schema back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from confluent_kafka.schema_registry import Schema

from gatekeeper.contract.model.contract import Topic
from gatekeeper.formats.avro.schema.compiler import schema_text
from gatekeeper.registry.client import Registry, RegistryError, is_avro
from gatekeeper.registry.entries import holding_subject, value_subject
from gatekeeper.registry.schemas import RegisteredSchema
from gatekeeper.registry.store import ContractStore
from gatekeeper.registry.subjects import SubjectPlan, final_level, misfit


class SubjectWriter:
    def __init__(self, store: ContractStore) -> None:
        self._store = store
        self._registry: Registry = store.registry

    def write(self, plan: SubjectPlan) -> int | None:
        """Returns the id of the plan's schema."""
        subject = value_subject(plan.topic)
        if plan.missing:
            self._put_back(plan)
        if not plan.text:
            if plan.final_level and not plan.missing:
                self._set_level(subject, plan.final_level)
            return plan.schema_id
        if plan.held_for:
            return self._hold(holding_subject(plan.topic, plan.held_for), plan.text)
        with self._at_level(subject, plan.write_level):
            return self._add(subject, plan.text)

    def withdraw(self, topic: str, majors: Mapping[int, str], valid_topic: str) -> Iterator[str]:
        """Deletes these ids from the topic's subject and the valid topic's. Says what went, and what remains."""
        for name in (topic, valid_topic):
            subject, has_changed = value_subject(name), False
            try:
                unwanted = [each for each in self._store.schemas(subject) if each.id in majors]
            except RegistryError as fault:
                yield f"{subject} may still have a schema of major {max(majors.values())}, as {fault}"
                continue
            for schema in unwanted:
                title = f"schema {schema.id} of major {majors[schema.id]}"
                try:
                    self._remove(subject, schema, holding_subject(topic, majors[schema.id]))
                except RegistryError as fault:
                    place = f"version {schema.number} of {subject}"
                    yield f"{title} remains as {place}, as {fault}; run `gatekeeper retire` again, or delete it"
                else:
                    has_changed = True
                    yield f"{title} was deleted from {subject}; its id stays readable"
            if has_changed and name == topic:
                with suppress(RegistryError):  # The next `register` sets it, if this can't.
                    self._restore_level(subject)

    def promote(self, topic: str, major: str, schema: RegisteredSchema) -> None:
        """To post a schema again doesn't make it the latest. If this dies halfway, `register` puts it back."""
        with self._at_level(subject := value_subject(topic), "NONE"):
            self._remove(subject, schema, holding_subject(topic, major))
            self._registry.register(subject, schema.source or schema.text)

    def _remove(self, subject: str, schema: RegisteredSchema, holder: str) -> None:
        """Apicurio 2 forgets the id of a deleted version unless another subject holds it, and records still name it."""
        if self._hold(holder, schema.source or schema.text) != schema.id:
            raise RegistryError(f"the registry gives it another id under {holder}, so its records could be lost")
        self._registry.schema(schema.id)
        self._registry.delete(subject, schema.number)

    def _hold(self, holder: str, schema: Schema | str) -> int:
        self._set_level(holder, "NONE")
        return self._registry.register(holder, schema)

    def _put_back(self, plan: SubjectPlan) -> None:
        """A schema whose id resolves keeps its metadata and rules. One that is gone for good is compiled again."""
        subject = value_subject(plan.topic)
        schemas = [self._known_schema(each, topic) or schema_text(topic) for each, topic in plan.missing.items()]
        # Another major's schemas may be there, and the first registration compared them.
        with self._at_level(subject, None if plan.adopted else "NONE"):
            for schema in schemas:
                self._registry.register(subject, schema)

    def _known_schema(self, schema_id: int, topic: Topic) -> Schema | None:
        try:
            schema = self._registry.schema(schema_id)
        except RegistryError as fault:
            if not fault.is_denial:
                raise
            return None
        # Its id may have been given to another.
        found = RegisteredSchema(schema_id, self._registry.text(schema), is_avro=is_avro(schema))
        return None if misfit(topic, found) else schema

    def _add(self, subject: str, text: str) -> int:
        try:
            return self._registry.register(subject, text)
        except RegistryError as fault:
            if fault.status != 422 or not any(each.has_references for each in self._store.schemas(subject)):
                raise
        # Apicurio 2.3 can't compare with a schema that has references. The plan has made that comparison.
        self._set_level(subject, "NONE")
        return self._registry.register(subject, text)

    @contextmanager
    def _at_level(self, subject: str, level: str | None) -> Iterator[None]:
        """None leaves the subject's level alone."""
        if level is None:
            yield
            return
        try:
            self._set_level(subject, level)
            yield
        except RegistryError:
            with suppress(RegistryError):  # The next run sets it, if this can't.
                self._restore_level(subject)
            raise
        self._restore_level(subject)

    def _restore_level(self, subject: str) -> None:
        """By what the subject holds now: the write may have failed, or a racing job's may have got in."""
        self._set_level(subject, final_level([each.text for each in self._store.schemas(subject)]))

    def _set_level(self, subject: str, level: str) -> None:
        if self._registry.level(subject) != level:
            self._registry.set_level(subject, level)
