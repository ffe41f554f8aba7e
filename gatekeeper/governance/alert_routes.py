"""Alertmanager routes that take each alert to its owner. Only the operator's file chooses a receiver."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from gatekeeper.contract.model.findings import Position
from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.contract.yaml.tree import Mapping, Scalar, Sequence, Tree

HOLD_ALERTS = ("GatekeeperTopicHeld", "GatekeeperHoldEnding")
"""The owner has the fix and the operator has the controls, so these go to both."""

# Open Policy Agent's Gatekeeper has alerts with the same prefix, but without the label.
_OURS = ('alertname=~"Gatekeeper.+"', 'side=~"gate|producer"')


class RoutingError(Exception):
    """Its message never quotes what is wrong: an address or a key may stand where a name should."""

    def __init__(self, position: Position, message: str) -> None:
        super().__init__(message)
        self.position = position


@dataclass(frozen=True)
class OwnerRoute:
    owner: str
    receiver: str
    position: Position


@dataclass(frozen=True)
class Routing:
    """The operator's file, checked."""

    config: Mapping
    """Without `owners`."""
    route: Mapping
    own_routes: list[Tree]
    default_receiver: str
    owners: dict[str, OwnerRoute]
    """By `owner_key`."""


def owner_key(owner: str) -> str:
    return unicodedata.normalize("NFC", owner.strip().casefold())


def read_routing(root: Tree) -> Routing:
    if not isinstance(root, Mapping):
        raise RoutingError(root.position, "this must be an Alertmanager configuration, with route, receivers, owners")
    receivers = _receiver_names(root)
    route = root.values.get("route")
    if not isinstance(route, Mapping) or "receiver" not in route.values:
        raise RoutingError(_place(root, "route"), "route must name a default receiver, as in route: {receiver: NAME}")
    own_routes = _items(route, "routes")
    _check_routes(own_routes, receivers)
    config = replace(root, values={key: value for key, value in root.values.items() if key != "owners"})
    return Routing(config, route, own_routes, _receiver(route, "receiver", receivers), _owners(root, receivers))


def with_routes(routing: Routing, registered: Collection[str]) -> Mapping:
    """Ours come first, or a route of the operator's on `severity` would take an owner's alerts."""
    default = routing.default_receiver
    spellings = {key: {each.owner} for key, each in routing.owners.items()}
    for owner in registered:
        spellings.get(owner_key(owner), set()).add(owner)
    holds = _route([f'alertname=~"{"|".join(HOLD_ALERTS)}"'], default)
    holds.values["continue"] = Scalar(Position(), "true", quoted=False)
    by_owner = (
        _route(['side="producer"', _owner_matcher(spellings[key])], each.receiver)
        for key, each in routing.owners.items()
        if each.receiver != default  # It gets them anyway, and would hear of a hold twice.
    )
    ours = _with(_route(_OURS, default), "routes", Sequence(Position(), [holds, *by_owner]))
    route = _with(routing.route, "routes", Sequence(Position(), [ours, *routing.own_routes]))
    return _with(routing.config, "route", route)


def routing_warnings(routing: Routing, contracts: dict[str, list[str]]) -> list[str]:
    """`contracts` holds the ids of each registered owner's contracts."""
    unrouted = sorted(owner for owner in contracts if owner_key(owner) not in routing.owners)
    warnings = [
        f"the owner {owner!r} has no receiver, so alerts about {', '.join(sorted(contracts[owner]))} "
        "go to the default one; add it under owners"
        for owner in unrouted
    ]
    registered = set(map(owner_key, contracts))
    return warnings + [
        f"no registered contract has the owner {each.owner!r} of line {each.position.line}; "
        f"{suggestion(each.owner, unrouted) or 'its route is written all the same'}"
        for key, each in routing.owners.items()
        if key not in registered
    ]


def _owner_matcher(spellings: Iterable[str]) -> str:
    """Each spelling is listed, as Alertmanager's (?i) doesn't know that ß is SS."""

    def literal(character: str) -> str:
        if character.isalnum() or character in " _-@":
            return character
        # By number, so that no quote, comma or brace of the name reaches the parser of matchers, which unescapes once.
        return "[.]" if character == "." else rf"\\x{{{ord(character):x}}}"

    return f'owner=~"(?i){"|".join("".join(map(literal, each)) for each in sorted(spellings))}"'


def _route(matchers: Iterable[str], receiver: str) -> Mapping:
    listed = Sequence(Position(), [Scalar(Position(), each, quoted=True) for each in matchers])
    return Mapping(Position(), {"matchers": listed, "receiver": Scalar(Position(), receiver, quoted=True)}, {})


def _with(mapping: Mapping, key: str, value: Tree) -> Mapping:
    return replace(mapping, values=mapping.values | {key: value})


def _owners(root: Mapping, receivers: list[str]) -> dict[str, OwnerRoute]:
    listed = root.values.get("owners")
    if listed and _is_null(listed):
        return {}
    if not isinstance(listed, Mapping):
        raise RoutingError(_place(root, "owners"), "the top-level key owners must hold lines of OWNER: RECEIVER")
    owners: dict[str, OwnerRoute] = {}
    for owner in listed.values:
        key, position = owner_key(owner), listed.key_positions[owner]
        if not key:
            raise RoutingError(position, "this owner's name is empty; a contract with no owner counts as unowned")
        if key in owners:
            message = f"line {owners[key].position.line} has this owner too, apart from case or space; keep one"
            raise RoutingError(position, message)
        owners[key] = OwnerRoute(owner.strip(), _receiver(listed, owner, receivers), position)
    return owners


def _receiver_names(root: Mapping) -> list[str]:
    names = []
    for each in _items(root, "receivers"):
        name = each.values.get("name") if isinstance(each, Mapping) else None
        if not isinstance(name, Scalar) or name.is_null:
            raise RoutingError(each.position, "this receiver has no name")
        if name.text in names:
            raise RoutingError(name.position, "another receiver has this name")
        names.append(name.text)
    if not names:
        raise RoutingError(_place(root, "receivers"), "the top-level key receivers must list at least one receiver")
    return names


def _check_routes(routes: list[Tree], receivers: list[str]) -> None:
    for route in routes:
        if not isinstance(route, Mapping):
            raise RoutingError(route.position, "a route must hold name: value lines")
        if "receiver" in route.values and not _is_null(route.values["receiver"]):
            _receiver(route, "receiver", receivers)
        _check_routes(_items(route, "routes"), receivers)


def _receiver(holder: Mapping, key: str, receivers: list[str]) -> str:
    name = holder.values[key]
    if not isinstance(name, Scalar) or name.is_null:
        raise RoutingError(_place(holder, key), "the name of one receiver must follow the colon")
    if name.text not in receivers:
        fix = suggestion(name.text, receivers) or "add it there, and give its name here"
        raise RoutingError(_place(holder, key), f"this receiver is not defined under receivers; {fix}")
    return name.text


def _items(holder: Mapping, key: str) -> list[Tree]:
    found = holder.values.get(key)
    if isinstance(found, Sequence):
        return found.items
    if found and not _is_null(found):
        raise RoutingError(_place(holder, key), f"{key} must be a list; start each entry with '- '")
    return []


def _is_null(tree: Tree) -> bool:
    return isinstance(tree, Scalar) and tree.is_null


def _place(holder: Mapping, key: str) -> Position:
    return holder.key_positions.get(key, holder.position)
