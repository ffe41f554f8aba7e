"""What the contract's `servers` say about its topics. No host that they name is ever contacted."""

import codecs

from gatekeeper.contract.model.contract import FORMAT_NAMES
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.model.rules import Rule
from gatekeeper.contract.odcs import vocabulary
from gatekeeper.contract.odcs.rules.conditions import implied_rule, only_written
from gatekeeper.contract.odcs.rules.unenforced import written_promise
from gatekeeper.contract.yaml.node import Node

_ASCII = bytes(range(32, 127)).replace(b"\\", b"").replace(b"~", b"")


def split_servers(root: Node) -> tuple[list[Node], list[Node]]:
    """The Kafka servers, and the others."""
    node = root["servers"]
    kafka: list[Node] = []
    others: list[Node] = []
    for server in node.mappings("" if node["type"].prose() else "server"):
        (kafka if server["type"].prose().lower() == "kafka" else others).append(server)
    return kafka, others


def server_topic(servers: list[Node]) -> Node | None:
    places = _stated(servers, "topic")
    for other in places[1:]:
        if other.prose() != places[0].prose():
            message = f"the Kafka servers disagree on the topic, so the first, {places[0].prose()!r}, is used"
            other.warn(Code.NONSTANDARD, message, "set the object's physicalName, with a ${VARIABLE} if it varies")
    return places[0] if places else None


def server_format(servers: list[Node]) -> str:
    stated: set[str] = set()
    for server in servers:
        server.unknown_keys(vocabulary.KAFKA_SERVER)
        place = server["format"].unless_blank()
        if not place:
            message = "this Kafka server has no format, so Avro is assumed, although the standard's default is JSON"
            server.warn(Code.FORMAT, message, "add format: avro")
        elif place.word() not in FORMAT_NAMES:
            place.error(
                Code.FORMAT, f"the format {place.text()!r} is not supported", f"use one of {', '.join(FORMAT_NAMES)}"
            )
        elif stated - {place.word()}:
            place.error(Code.FORMAT, "the Kafka servers disagree on the format", "use one format for all")
        else:
            stated.add(place.word())
    return stated.pop() if stated else "avro"


def server_encoding(servers: list[Node], format_: str) -> tuple[str, list[Rule]]:
    """The codec that records are held to, if one is stated, and each stated encoding that is only written."""
    chosen, written = "", []
    for place in _stated(servers, "encoding"):
        codec = _codec(place.prose())
        if format_ != "json" and codec != "utf-8":
            reason = f"{format_.title()}'s strings are always UTF-8"
        elif not codec:
            reason = f"JSON can be read in UTF-8 and other encodings that extend ASCII, but not in {place.prose()!r}"
        elif chosen not in ("", codec):
            reason = "the Kafka servers disagree on the encoding, so the first is used"
        else:
            chosen = codec
            continue
        written.append(implied_rule(place, (), "encoding", only_written(place, reason), "conformity"))
    return chosen, written


def _codec(name: str) -> str:
    try:
        return codecs.lookup(name).name if _ASCII.decode(name) == _ASCII.decode() else ""
    except (LookupError, ValueError):
        return ""


def file_server_promises(root: Node) -> list[Rule]:
    reason = "only a Kafka server's encoding is enforced; for a file, pass --encoding to `gatekeeper check`"
    _, others = split_servers(root)
    return [written_promise(place, (), "server.encoding", reason) for place in _stated(others, "encoding")]


def _stated(servers: list[Node], key: str) -> list[Node]:
    return [place for server in servers if (place := server[key].unless_blank())]
