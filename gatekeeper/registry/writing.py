"""The writes to a topic's subjects: schemas, compatibility levels, and taking a schema back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from confluent_kafka.schema_registry import Schema

from gatekeeper.contract.model.contract import Topic
from gatekeeper.formats.languages import CompiledSchema, conflicts, levels
from gatekeeper.registry.adoption import misfit
from gatekeeper.registry.client import Registry, RegistryError, is_avro
from gatekeeper.registry.entries import TopicSubject, holding_subject
from gatekeeper.registry.levels import final_level, shared_subject_refusal
from gatekeeper.registry.schemas import RegisteredSchema
from gatekeeper.registry.store import ContractStore, request_body
from gatekeeper.registry.subjects import SubjectPlan


class SubjectWriter:
    """A shared subject is only ever added to, at the level that it has."""

    def __init__(self, store: ContractStore) -> None:
        self._store = store
        self._registry: Registry = store.registry

    def write(self, plan: SubjectPlan) -> int | None:
        """Returns the id of the plan's schema."""
        subject = plan.subject
        if plan.missing:
            self._put_back(plan)
        if not plan.schema:
            if plan.final_level and not plan.missing and not subject.is_shared:
                self._leave_at(subject.name, plan.final_level)
            return plan.schema_id
        if plan.held_for:
            return self._hold(holding_subject(subject.topic, plan.held_for), request_body(plan.schema))
        if subject.is_shared:
            return self._add_to_shared(plan.schema, request_body(plan.schema))
        with self._at_level(subject.name, plan.write_level):
            return self._add(plan.schema, plan.write_level)

    def withdraw(self, subject: TopicSubject, majors: Mapping[int, str], valid_topic: str) -> Iterator[str]:
        """Deletes these ids from the subject and the valid topic's. Says what went, and what remains."""
        for name in dict.fromkeys((subject.name, subject.on(valid_topic))):
            has_changed = False
            try:
                unwanted = [each for each in self._store.schemas(name) if each.id in majors]
            except RegistryError as fault:
                yield f"{name} may still have a schema of major {max(majors.values())}, as {fault}"
                continue
            for schema in unwanted:
                title = f"schema {schema.id} of major {majors[schema.id]}"
                remains = f"{title} remains as version {schema.number} of {name}"
                if subject.is_shared:
                    yield f"{remains}, as other topics may share that subject; if none uses it, delete it"
                    continue
                try:
                    self._remove(name, schema, holding_subject(subject.topic, majors[schema.id]))
                except RegistryError as fault:
                    yield f"{remains}, as {fault}; run `gatekeeper retire` again, or delete it"
                else:
                    has_changed = True
                    yield f"{title} was deleted from {name}; its id stays readable"
            if has_changed and name == subject.name:
                with suppress(RegistryError):  # The next `register` sets it, if this can't.
                    self._restore_level(name)

    def promote(self, subject: TopicSubject, major: str, schema: RegisteredSchema) -> None:
        """To post a schema again doesn't make it the latest. If this dies halfway, `register` puts it back."""
        with self._at_level(subject.name, "NONE"):
            self._remove(subject.name, schema, holding_subject(subject.topic, major))
            self._registry.register(subject.name, schema.source or schema.text)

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
        subject = plan.subject
        bodies = {it: self._known_schema(each, it.topic) or request_body(it) for each, it in plan.missing.items()}
        # Another major's schemas may be there, and the first registration compared them.
        with self._at_level(subject.name, None if plan.adopted or subject.is_shared else "NONE"):
            for schema, body in bodies.items():
                if subject.is_shared:
                    self._add_to_shared(schema, body)
                else:
                    self._registry.register(subject.name, body)

    def _known_schema(self, schema_id: int, topic: Topic) -> Schema | None:
        try:
            schema = self._registry.schema(schema_id)
        except RegistryError as fault:
            if not fault.is_denial:
                raise
            return None
        # Its id may have been given to another.
        found = RegisteredSchema(schema_id, self._registry.text(schema), is_avro=is_avro(schema), source=schema)
        return None if misfit(topic, found) else schema

    def _add(self, schema: CompiledSchema, level: str) -> int:
        try:
            return self._registry.register(schema.subject, request_body(schema))
        except RegistryError as fault:
            # Registries differ on which changes Protobuf allows, and Apicurio fails to compare with a descriptor.
            is_protobuf = schema.schema_type == "PROTOBUF"
            if fault.status not in ((409, 422, 500) if is_protobuf else (422,)):
                raise
            held = self._store.schemas(schema.subject)
            # Nor can Apicurio 2.3 compare with a schema that has references.
            if not any(is_protobuf or each.has_references for each in held) or conflicts(level, schema, held):
                raise
        self._set_level(schema.subject, "NONE")
        return self._registry.register(schema.subject, request_body(schema))

    def _add_to_shared(self, schema: CompiledSchema, body: Schema) -> int:
        """Another contract may have written to it since the plan was made, or during a notice."""
        if refusal := shared_subject_refusal(schema.subject, self._store.subject(schema.subject, schema), schema):
            raise RegistryError(refusal, 409)
        return self._registry.register(schema.subject, body)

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
        self._leave_at(subject, final_level(self._store.schemas(subject)))

    def _leave_at(self, subject: str, level: str) -> None:
        """At any level, Apicurio fails on the descriptors that Python's Protobuf producers register."""
        self._set_level(subject, "NONE" if self._registry.is_apicurio and level in levels("PROTOBUF") else level)

    def _set_level(self, subject: str, level: str) -> None:
        if self._registry.level(subject) != level:
            self._registry.set_level(subject, level)
