"""What `drift` tells you to declare fits the records that it saw."""

import pytest

from gatekeeper.backtest.drift import Drift
from gatekeeper.cli.render.drift import drift_report, say_drift
from tests.engine.test_change_events import ID, Table
from tests.support.connect import DECIMAL, change_event, part, struct, unscaled, wrapped
from tests.support.contracts import JSON_SERVERS, document
from tests.support.simulation import T0, Simulation

ZONED = "io.debezium.time.ZonedTimestamp"


def reported(simulation, value):
    assert simulation.broken(value) == [[]]
    drift = Drift(simulation.rulebook.majors)
    drift.add(simulation.last.batch.records, simulation.writers, T0)
    return drift_report(simulation.rulebook.majors[-1], drift, is_whole=True)


def physical_types(report):
    return {each["field"]: each["property"] and each["property"].get("physicalType") for each in report["fields"]}


@pytest.mark.parametrize("envelope", ["connect", "debezium"])
def test_a_new_column_has_the_type_that_its_wrapper_states(envelope):
    schema = struct(
        id=part("int32"),
        vat=part("bytes", DECIMAL, parameters={"scale": "2"}),
        born=part("int32", "io.debezium.time.Date"),
        seen=part("int64", "io.debezium.time.NanoTimestamp"),
        paid=part("string", ZONED),
        rank=part("int32"),
    )
    row = {"id": 1, "vat": unscaled(-5), "born": 5, "seen": 7, "paid": "2030-01-01T00:00:00Z", "rank": None}
    change = wrapped(change_event(schema), {"before": None, "after": row, "source": {}, "op": "c"})
    value = change if envelope == "debezium" else wrapped(schema, row)

    def simulation(*more):
        return Simulation(document(ID, *more, servers=JSON_SERVERS, settings={"envelope": envelope}))

    report = reported(simulation(), value)
    declared = {each["field"]: each["property"] for each in report["fields"]}
    declared["vat"]["logicalTypeOptions"] = {"minimum": 0}

    assert physical_types(report) == {
        "vat": "decimal(64,2)",
        "born": "date",
        "seen": "timestamp-nanos",
        "paid": "timestamp-micros",
        "rank": "int",
    }
    assert simulation(*declared.values()).broken(value) == [["vat.minimum"]]


def test_a_new_column_in_avro_is_declared_as_debezium_writes_it(capsys):
    columns = {
        "id": "int",
        "born": {"type": "int", "connect.name": "io.debezium.time.Date"},
        "paid": {"type": "string", "connect.name": ZONED},
        "scan": "bytes",
        "tags": {"type": "array", "items": "string"},
    }
    row = {"id": 1, "born": 5, "paid": "2030-01-01T00:00:00Z", "scan": b"\xff", "tags": ["a"]}
    table = Table("avro", ID, columns=columns)

    report = reported(table.simulation, table.event("c", row))
    say_drift(report)

    assert physical_types(report) == {"born": "date", "paid": "timestamp-micros", "scan": "bytes", "tags": None}
    assert "Copy tags from the draft that `gatekeeper import topic:" in capsys.readouterr().out
    declared = filter(None, (each["property"] for each in report["fields"]))
    assert Table("avro", ID, *declared, columns=columns).broken("c", row) == []
