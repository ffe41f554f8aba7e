"""What keeps a subject's latest schema the one in effect, which producers with `use.latest.version` write with."""

from gatekeeper.formats.languages import conflicts, levels
from gatekeeper.registry.adoption import misfit
from gatekeeper.registry.entries import ContractHistory, Entry, TopicSubject
from gatekeeper.registry.majors import ids_in, subject_timing
from gatekeeper.registry.schemas import RegisteredSchema, Subject


def rolled_back_ids(history: ContractHistory, subject: TopicSubject) -> dict[int, str]:
    """Each with its major. Those that a major adopted were there before it, and stay."""
    kept = ids_in([*history.standing, *(each for each in history.releases if each.has_adopted(subject))], subject)
    ids = {each: major for major in sorted(history.rolled_back) for each in ids_in(history.majors[major], subject)}
    return {each: major for each, major in ids.items() if each not in kept}


def premature_ids(history: ContractHistory, subject: TopicSubject, held: Subject, now_ms: int) -> dict[int, str]:
    """The schemas of majors under notice that are in the subject, and that would break today's producers."""
    in_effect, waiting = subject_timing(history, subject, now_ms)
    current = held.find(in_effect[-1].schema_id(subject)) if waiting and in_effect else None
    if not current or not (stated := in_effect[-1].compiled(subject)):
        return {}
    coming = {each: release.major for release in waiting for each in ids_in(history.majors[release.major], subject)}
    others = ids_in([each for each in history.standing if each.major not in coming.values()], subject)
    return {
        each.id: coming[each.id]
        for each in held.schemas
        if each.id in coming and each.id not in others
        if misfit(stated.topic, each) or conflicts(levels(each.schema_type)[1], each, [current])
    }


def buried(history: ContractHistory, release: Entry, subject: TopicSubject, held: Subject) -> RegisteredSchema | None:
    """The release's schema, if the subject has it beneath one of another shape that the contract registered."""
    stated = release.compiled(subject)
    if not stated or not (own := held.find(release.schema_id(subject), stated.text)):
        return None
    latest = held.schemas[-1]
    above = [each.compiled(subject) for each in history.standing if each.schema_id(subject) == latest.id]
    is_buried = own is not latest and above and not any(each and each.wire_shape == stated.wire_shape for each in above)
    return own if is_buried else None
