"""Well-formed times at the ends of their range, through a real worker and the commands that report on it."""

import json

from gatekeeper.clock import now_ms
from tests.service.monitoring.browser import Page
from tests.support.contracts import document, prop
from tests.support.simulation import DAY, MINUTE

FIELDS = {
    "at": prop("at", "timestamp", unique=True),
    "local": prop(
        "local", "timestamp", physicalType="timestamp_ntz(6)", logicalTypeOptions={"defaultTimezone": "Asia/Tokyo"}
    ),
    "day": prop("day", "date"),
}
YEAR_1 = -719_162
TICKS = [
    {"at": -(2**63), "local": -(2**63), "day": -(2**31), "slot": 0},
    {"at": (YEAR_1 - 2) * DAY, "local": YEAR_1 * DAY * 1000, "day": YEAR_1, "slot": 1},
    {"at": 2**63 - 1, "local": 2**63 - 1, "day": 2**31 - 1, "slot": DAY},
]
SHOWN = [
    {"at": "-infinity", "local": "-infinity", "day": "-infinity", "slot": "00:00:00.000"},
    {
        "at": "0000-12-30T00:00:00.000Z",
        "local": "0001-01-01T00:00:00.000000",
        "day": "0001-01-01",
        "slot": "00:00:00.001",
    },
    {"at": "infinity", "local": "infinity", "day": "infinity", "slot": "24:00:00.000"},
]


def test_they_pass_are_never_fresh_and_can_be_shown(stage, cli):
    topic, start = stage.topic(), (now_ms() // MINUTE - 6) * MINUTE
    sla = [
        {"id": name, "property": "freshness", "value": 5, "unit": "min", "element": f"Parcel.{name}"} for name in FIELDS
    ]
    contract = document(
        *FIELDS.values(), prop("slot", "time"), topic=topic, sla=sla, settings={"duplicateHorizon": "1d"}
    )
    (stage.folder / "contract.yaml").write_text(json.dumps(contract))
    encode = stage.register(contract)
    for minute, record in enumerate(TICKS):
        stage.send(topic, encode(record), encode(record), timestamp=start + minute * MINUTE)

    service = stage.start()

    stage.until(lambda: len(stage.verdicts()) >= 4 * len(FIELDS))
    assert not any(each["passed"] for each in stage.verdicts())
    stage.until(lambda: service.metric("gatekeeper_window_value", rule="at"))
    assert service.metric("gatekeeper_future_records_total")
    assert "at failing since" in Page(service.get("/")[1]).text
    service.stop()
    assert [each.value() for each in stage.read_all(f"{topic}.valid")] == list(map(encode, TICKS))
    stage.catch_up()  # Its state can be read back.
    letters = json.loads(cli("dlq", "show", topic, "--format=json", **stage.variables).out)["letters"]
    assert [each["value"] for each in letters] == SHOWN
    report = cli("backtest", "contract.yaml", **stage.variables)
    assert (report.code, report.out.count("windows failed")) == (0, 2 * len(FIELDS))
    assert "would reject 3 of 6 records" in report.out
