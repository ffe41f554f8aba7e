"""The calendar and the service levels, on real Kafka."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.contracts import document, prop


def test_a_deadline_is_judged_from_a_backlog_and_a_short_retention_is_told_of(stage):
    topic = stage.topic(retention_ms=30 * 86_400_000)
    levels = {"timeOfAvailability": "08:00", "retention": "90 d", "endOfLife": "2090-01-01"}
    sla = [{"id": name, "property": name, "value": value} for name, value in levels.items()]
    contract = document(prop("id"), topic=topic, sla=sla, settings={"timezone": "Asia/Tokyo"})
    encode, first = stage.register(contract), datetime.now(UTC).date() - timedelta(days=5)
    for day, clock in enumerate(["07:59", "08:00", "00:00"]):
        moment = datetime.fromisoformat(f"{first + timedelta(days=day)}T{clock}+09:00")
        stage.send(topic, encode({"id": "a"}), timestamp=int(moment.timestamp() * 1000))
    (stage.folder / "c.odcs.yaml").write_text(json.dumps(contract))
    shortfall = f"promises to keep records for 90d, but retention.ms of {topic} keeps them for 30d"

    registered = stage.command("register", "c.odcs.yaml")
    assert (registered.returncode, shortfall in registered.stdout) == (0, True)
    service = stage.start().ready()
    stage.until(lambda: len(stage.verdicts()) >= 4)

    assert [(each["window_end"], each["passed"]) for each in stage.verdicts()[:4]] == [
        (f"{first + timedelta(days=day - 1)}T23:00:00.000Z", day in (0, 2)) for day in range(4)
    ]
    assert [service.metric(f"gatekeeper_retention_{each}_seconds") / 86_400 for each in ("promised", "configured")] == [
        90,
        30,
    ]
    for shown in (
        stage.until(lambda: shortfall in (out := stage.command("status", topic).stdout) and out),
        service.get("/")[1],
    ):
        assert shortfall in shown
        assert "2090-01-01" in shown
