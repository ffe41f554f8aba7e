"""Which data products a change breaks, and which still need a major."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.fields import Path
from gatekeeper.contract.model.product import Dependency, Product
from gatekeeper.governance.changes import Change


class BrokenProduct(NamedTuple):
    product: Product
    changes: list[Change]


def broken_products(
    products: Iterable[Product], old: DataContract, new: DataContract, changes: list[Change]
) -> list[BrokenProduct]:
    """Only one that has moved to the new major is spared. One on an older major must get past these changes too."""
    broken = []
    for product in products:
        needs = [each for each in product.dependencies if each.contract_id == old.id and not _is_ahead(each, old, new)]
        if found := [each for each in changes if each.breaks_consumers and any(_hits(each, n, old) for n in needs)]:
            broken.append(BrokenProduct(product, found))
    return broken


def unknown_fields(products: Iterable[Product], contract: DataContract) -> Iterator[tuple[Product, str]]:
    """What a product claims to read of this major, though there is no such field."""
    for product in products:
        for need in product.dependencies:
            if (need.contract_id, need.major or contract.major) == (contract.id, contract.major):
                yield from ((product, name) for name in need.fields if not _is_known(name, contract))


def dependants(products: Iterable[Product], contract_id: str, major: str, live: Sequence[str]) -> list[Product]:
    """One that names no live major, as after a rollback, is taken to be on the oldest."""

    def is_needed(need: Dependency) -> bool:
        return need.major in (major, "") or (need.major not in live and major == live[0])

    return [each for each in products if any(is_needed(n) for n in each.dependencies if n.contract_id == contract_id)]


def _is_ahead(need: Dependency, old: DataContract, new: DataContract) -> bool:
    stated, before = ([*map(int, major.split("."))] for major in (need.major or old.major, old.major))
    return stated > before and new.major in (old.major, need.major)


def _hits(change: Change, need: Dependency, old: DataContract) -> bool:
    """A name that the contract lacks may be a misspelling of any field."""
    topic = old.topic(change.topic)
    if not topic or not need.fields or not all(_is_known(name, old) for name in need.fields):
        return True
    objects = topic.object_named(change.event_type).objects
    read = [path for name in need.fields for each in objects if (path := _path(name, each)) is not None]
    return any(path[: len(other)] == other[: len(path)] for path in read for other in change.paths or [()])


def _is_known(name: str, contract: DataContract) -> bool:
    return any(_path(name, topic) is not None for topic in contract.objects)


def _path(name: str, topic: Topic) -> Path | None:
    """A name may start with its topic's, or its object's."""
    prefixes = ("", f"{topic.name}.".lower(), f"{topic.record.label}.".lower())
    for rest in (name[len(each) :] for each in prefixes if name.lower().startswith(each)):
        if field := topic.record if rest == "*" else topic.record.lookup(rest):
            return field.path
    return None
