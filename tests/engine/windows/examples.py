"""Contracts with one-minute windows and the default grace of 30 s."""

from tests.support.contracts import document, prop
from tests.support.simulation import SECOND, T0, tombstones_until

ROW = {"n": 1}
ROWS = {"id": "rows", "metric": "rowCount", "mustBeGreaterThan": 0}
FREQUENCY = {"id": "beat", "property": "frequency", "value": 100, "unit": "s"}


def contract(*quality, fields=None, window="1min", **more):
    fields = fields or [prop("n", "integer", logicalTypeOptions={"minimum": 0})]
    return document(*fields, quality=quality, settings={"window": window}, **more)


def freshness(limit="100s", **field):
    rule = {"id": "fresh", "property": "freshness", "value": limit, "element": "Parcel.at"}
    return contract(fields=[prop("at", **{"logical_type": "timestamp", **field})], sla=[rule])


def query(select, **limit):
    return {"id": "sql", "type": "sql", "query": f"SELECT {select}", **limit}


def at(seconds):
    return T0 + int(seconds * SECOND)


def burst(seconds):
    return tombstones_until(at(seconds))


def dated(*seconds, record=ROW):
    return [(at(each), record) for each in seconds]


def values(simulation, rule="rows"):
    """Each verdict's value by its window's start, in seconds after T0."""
    found = simulation.results(rule)
    assert len({start for start, _, _ in found}) == len(found)
    return {start: value for start, value, _ in found}
