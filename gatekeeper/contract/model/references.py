"""Finding a reference's target in a contract, and a contract with only those references enforced that have one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.fields import (
    FLOATS,
    NUMBERS,
    TEXTS,
    UNREADABLE,
    Field,
    innermost_list,
    is_repeated,
    show_path,
)
from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.model.rules import ForeignKey, Offenders, OnlyWritten, Reference, Rule, Target, Window

Versions = Callable[[str], Sequence[DataContract]]
"""Those that are known of the contract with this id, the likeliest first."""

SPELLED = "text or number"
RUN_BY_CHECK = "; `gatekeeper check` runs it on files"


def require_comparable(fields: Sequence[Field], targets: Sequence[Field] = ()) -> None:
    """Raises NotEnforceableError. As on files, text and exact numbers are compared by their spelling."""
    for field in (*fields, *targets):
        if field.children or field.type.kind in UNREADABLE | FLOATS or field.type.is_wide:
            raise NotEnforceableError(f"{show_path(field.path)} is a {field.type}, which can't be a key on a topic")
    if len({innermost_list(field.path) for field in fields} - {()}) > 1:
        raise NotEnforceableError("its fields are in different arrays, so their values can't be paired")
    for field, target in zip(fields, targets, strict=False):
        if is_repeated(target.path):
            raise NotEnforceableError(f"its target {show_path(target.path)} is inside an array or a map")
        if _key_kind(field) != _key_kind(target):
            raise NotEnforceableError(f"{show_path(field.path)} is a {field.type}, and its target a {target.type}")


def has_target(topic: Topic | None, target: Target) -> bool:
    owner = topic and topic.object_named(target.event_type)
    if not owner or (owner.event_type_field and owner.record.label != target.event_type):
        return False
    fields = map(owner.record.find, target.paths)
    return tuple(field and _key_kind(field) for field in fields) == target.kinds


def reference_name(owner: Topic, key: ForeignKey) -> str:
    """What its target is stored under."""
    return f"{owner.name}/{owner.event_type}/{key.fields}>{key.to}"


def stored_targets(contract: DataContract) -> dict[str, Target]:
    keys = ((each, rule.foreign_key) for each in contract.objects for rule in each.rules)
    return {reference_name(owner, key): key.target for owner, key in keys if key and key.target}


def with_targets(contract: DataContract, targets: Mapping[str, Target]) -> DataContract:
    """As it is registered with these."""
    reason = "`register` stored no target for it when it came; a new major has it resolved again"
    return _settled(contract, lambda owner, key: targets.get(reference_name(owner, key), reason))


def as_before(contract: DataContract, baseline: DataContract) -> DataContract:
    """Within a major, a reference keeps its target, and one that was only written stays so."""
    if contract.major != baseline.major:
        return contract
    known: dict[tuple[object, ...], Target | str | None] = {}
    for owner, rule in ((each, rule) for each in baseline.objects for rule in each.rules):
        if key := rule.foreign_key:
            known[owner.name, owner.record.label, key.reads, key.to] = key.target
        elif isinstance(test := rule.test, OnlyWritten):
            # One that had a variable may not even be readable, as only the variables that counted were stored.
            said = (test.on_files.reads, test.on_files.to) if isinstance(test.on_files, Reference) else (test.text,)
            known[owner.name, owner.record.label, *said] = test.reason.removesuffix(RUN_BY_CHECK)

    def target(owner: Topic, key: ForeignKey) -> Target | str | None:
        names = ((owner.name, owner.record.label, *said) for said in ((key.reads, key.to), (key.written.text,)))
        return next((known[each] for each in names if each in known), key.target)

    return _settled(contract, target)


def resolved(contract: DataContract, versions: Versions, *, if_unknown: str = "") -> DataContract:
    """With a target for each reference that has none yet. One that can't be resolved is only written.

    A reference to a contract with no known version stays as it is, unless `if_unknown` gives the reason why not.
    """

    def target(owner: Topic, key: ForeignKey) -> Target | str | None:
        name, reasons = key.reference.contract_id, []
        for candidate in () if key.target else [contract] if name in ("", contract.id) else versions(name):
            try:
                return _target_in(candidate, key.reference, [*map(owner.record.at, key.reads)])
            except NotEnforceableError as reason:
                reasons.append(str(reason))
        return key.target or next(iter(reasons), if_unknown and f"the contract {name} {if_unknown}") or None

    return _settled(contract, target)


def _target_in(contract: DataContract, reference: Reference, fields: list[Field]) -> Target:
    """A topic's name may hold dots, so it is only here that the object can be told from its field."""
    texts = [".".join((reference.target, *path)) for path in reference.target_paths]
    named = [(each.event_type or each.name, each) for each in contract.objects]
    named += [(name, it) for it in contract.objects for name in (it.record.label, it.record.element_id) if name]
    for name, owner in named:
        rests = [text[len(name) + 1 :] for text in texts if text.lower().startswith(f"{name.lower()}.")]
        if len(found := [field for rest in rests if (field := _field_in(owner.record, rest))]) == len(texts):
            require_comparable(fields, found)
            paths, kinds = tuple(each.path for each in found), tuple(map(_key_kind, found))
            return Target(contract.id, owner.name, paths, kinds, owner.record.label)
    objects = ", ".join(each.event_type or each.name for each in contract.objects)
    raise NotEnforceableError(
        f"{contract.id} {contract.version} has no {' and '.join(texts)}; its objects are {objects}"
    )


def _key_kind(field: Field) -> str:
    """Equal values of one kind are spelled alike as keys. It is stored with a target."""
    type_ = field.type
    if type_.kind in (TEXTS | NUMBERS) - FLOATS and not type_.is_wide:
        return SPELLED
    return f"{'local ' * type_.local}{type_.kind}"


def _field_in(record: Field, dotted: str) -> Field | None:
    """Each step is a property's name or its id."""
    if dotted in record.by_name:
        return record.by_name[dotted]
    found: Field | None = record
    for step in dotted.split("."):
        by_id = (each for each in found.children if each.element_id == step) if found else iter(())
        found = found and (found.lookup(step) or next(by_id, None))
    return found


def _settled(contract: DataContract, target: Callable[[Topic, ForeignKey], Target | str | None]) -> DataContract:
    """`target` gives text for a reference that is only written, which is the reason."""

    def rule_of(owner: Topic, rule: Rule) -> Rule:
        if not (key := rule.foreign_key):
            return rule
        if isinstance(found := target(owner, key), str):
            return replace(rule, test=replace(key.written, reason=found + RUN_BY_CHECK))
        key, test = replace(key, target=found), rule.test
        if isinstance(test, Window) and isinstance(test.measure, Offenders):
            return replace(rule, test=replace(test, measure=replace(test.measure, of=key)))
        return replace(rule, test=key)

    def topic_of(topic: Topic) -> Topic:
        if types := tuple(map(topic_of, topic.event_types)):
            return replace(topic, event_types=types, rules=tuple(dict.fromkeys(r for it in types for r in it.rules)))
        return replace(topic, rules=tuple(rule_of(topic, rule) for rule in topic.rules))

    has_any = any(rule.foreign_key for rule in contract.rules)
    return replace(contract, topics=tuple(map(topic_of, contract.topics))) if has_any else contract
