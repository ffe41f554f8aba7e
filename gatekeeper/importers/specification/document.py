"""A Data Contract Specification file (datacontract.com) to a draft."""

import re

from semver import Version

from gatekeeper.contract.model import literals
from gatekeeper.importers.draft import Draft, Element, Templated, add_custom, stated, wire_name
from gatekeeper.importers.entry import SourceEntry
from gatekeeper.importers.specification.models import Models, links


def specification_draft(source: SourceEntry, name: str) -> Draft:
    info, terms = source["info"], source["terms"]
    source["dataContractSpecification"]  # Every version is read alike.
    draft = Draft(source["id"].word() or name, [])
    servers, topics = _servers(source["servers"], draft)
    description = stated(purpose=info["description"].word(), **{k: terms[k].word() for k in ("usage", "limitations")})
    draft.header = stated(
        name=info["title"].word(),
        version=_version(info["version"].word(), draft),
        description=description,
        tags=source["tags"].texts(),
        team=stated(name=info["owner"].word()),
        support=_support(info["contact"], draft),
        authoritativeDefinitions=links(source["links"]),
        servers=servers,
    )
    if (status := info["status"].word()).lower() not in ("", "active"):
        draft.left_out.append(f"the status {status!r}: the draft is active, so that it can be registered")
    _terms(terms, draft)
    Models(source, draft, avro=all(each["format"] != "json" for each in servers)).read()
    if len(draft.objects) == 1 and topics:
        draft.objects[0] = {"name": draft.objects[0]["name"], "physicalName": topics.pop(0)} | draft.objects[0]
    named = set(map(wire_name, draft.objects))
    draft.left_out += [f"the topic {each}: set it as its object's physicalName" for each in topics if each not in named]
    draft.header["slaProperties"] = [_level(*each, draft) for each in source["servicelevels"].pairs() if each[1]]
    source["definitions"]  # They are written out where they are used.
    draft.left_out += [f"the key {key}" for key in source.rest()] + [f"the key info.{key}" for key in info.rest()]
    return draft


def _version(text: str, draft: Draft) -> str:
    try:
        return str(Version.parse(text.lstrip("vV"), optional_minor_and_patch=True))
    except ValueError:
        draft.left_out += [f"the version {text!r}, which is not a semantic version"] if text else []
        return ""


def _servers(source: SourceEntry, draft: Draft) -> tuple[list[Element], list[str]]:
    servers, topics = [], []
    for name, server in source.pairs():
        if (kind := server["type"].word().lower()) != "kafka":
            draft.left_out.append(f"the server {name}, because it is {kind or 'of no type'} and not Kafka")
            continue
        host = server["host"].word() or Templated("${KAFKA_HOST}")
        # JSON is the specification's default.
        element = {"server": name, "type": "kafka", "host": host, "format": server["format"].word().lower() or "json"}
        servers.append(element | stated(**{key: server[key].word() for key in ("environment", "description")}))
        topics += server["topic"].texts()
        draft.left_out += [f"the key {key} of the server {name}" for key in server.rest()]
    return servers, topics


def _support(contact: SourceEntry, draft: Draft) -> list[Element]:
    name, url, email = (contact[key].word() for key in ("name", "url", "email"))
    draft.left_out += [f"the key info.contact.{key}" for key in contact.rest()]
    channels = [stated(channel=name or "contact", url=url)] if name or url else []
    return channels + ([{"channel": email, "tool": "email", "url": f"mailto:{email}"}] if email else [])


def _terms(terms: SourceEntry, draft: Draft) -> None:
    if notice := terms["noticePeriod"].word():
        # Not gatekeeper.noticePeriod: this notice is for ending the agreement, and would hold back every major.
        add_custom(draft.header, "terms.noticePeriod", notice)
    for key in terms.rest():
        add_custom(draft.header, f"terms.{key}", terms[key].data())


def _level(name: str, level: SourceEntry, draft: Draft) -> Element:
    description = level["description"].word()
    value = next(filter(None, (level[key].word() for key in ("threshold", "percentage", "period", "interval"))), "")
    element = level["timestampField"].word() or (level["sourceTimestampField"].word() if name == "latency" else "")
    if name in ("freshness", "frequency", "latency") and not _is_duration(value):
        draft.left_out.append(f"the enforcement of {name}, because it gives no duration; it is kept as {name}Note")
        name = f"{name}Note"
    elif name == "latency":
        draft.assumed.append("latency means the age of the newest record, not the time between two fields")
    entry: Element = {"property": name, "value": value or description or "stated"}
    entry |= stated(element=element, description=description if value else "")
    for key in level.rest():
        add_custom(entry, key, level[key].data())
    return entry


def _is_duration(text: str) -> bool:
    try:
        return literals.duration_ms(re.sub(r"^[<= ]+", "", text)) >= 1000
    except ValueError:
        return False
