"""What keeps a subject's latest schema the one in effect, which producers with `use.latest.version` write with."""

from gatekeeper.formats.avro.schema.compatibility import conflicts
from gatekeeper.formats.avro.schema.compiler import same_wire_shape, schema_text
from gatekeeper.registry.entries import ContractHistory, Entry
from gatekeeper.registry.majors import own_ids, timing
from gatekeeper.registry.schemas import RegisteredSchema, Subject
from gatekeeper.registry.subjects import misfit


def rolled_back_ids(history: ContractHistory, topic: str) -> dict[int, str]:
    """Each with its major. Those that a major adopted were there before it, and stay."""
    kept = own_ids([*history.standing, *(each for each in history.releases if topic in each.adopted)], topic)
    ids = {each: major for major in sorted(history.rolled_back) for each in own_ids(history.majors[major], topic)}
    return {each: major for each, major in ids.items() if each not in kept}


def premature_ids(history: ContractHistory, topic: str, subject: Subject, now_ms: int) -> dict[int, str]:
    """The schemas of majors under notice that are in the subject, and that would break today's producers."""
    in_effect, waiting = timing(history, topic, now_ms)
    current = subject.find(in_effect[-1].schema_ids[topic]) if waiting else None
    if not current or not (stated := in_effect[-1].contract.topic(topic)):
        return {}
    coming = {each: release.major for release in waiting for each in own_ids(history.majors[release.major], topic)}
    others = own_ids([each for each in history.standing if each.major not in coming.values()], topic)
    return {
        each.id: coming[each.id]
        for each in subject.schemas
        if each.id in coming and each.id not in others
        if misfit(stated, each) or conflicts("FULL", each.text, [current.text])
    }


def buried(history: ContractHistory, release: Entry, topic: str, subject: Subject) -> RegisteredSchema | None:
    """The release's schema, if the subject has it beneath one of another shape that the contract registered."""
    stated = release.contract.topic(topic)
    if not stated or not (own := subject.find(release.schema_ids[topic], schema_text(stated))):
        return None
    latest = subject.schemas[-1]
    above = [each.contract.topic(topic) for each in history.standing if each.schema_ids.get(topic) == latest.id]
    is_buried = own is not latest and above and not any(each and same_wire_shape(each, stated) for each in above)
    return own if is_buried else None
