"""Health, controls, dead letters and trials, on real Kafka."""

import json
import re

from gatekeeper.clock import now_ms
from gatekeeper.kafka import arrivals as counting
from gatekeeper.kafka.reader import TopicReader
from tests.console.visitor import Visitor
from tests.service.holds.parcels import BAD, GOOD, LIGHT, RULE, Parcels
from tests.support.contracts import JSON_SERVERS, document, prop
from tests.support.tools import free_port

BUSY = {
    "quality": [{"id": "busy", "metric": "rowCount", "mustBeGreaterThan": 1000}],
    "settings": {"window": "1s", "grace": "1s"},
}


def since(screen, rule):
    return re.search(rf"{re.escape(rule)} [\w ]+ since ([\d: -]+) \(", screen.text)[1]


def test_health_says_what_since_when_and_whose_and_outlasts_every_restart(stage, cli):
    parcels, calm = Parcels(stage, cli, contract=BUSY), Parcels(stage, cli, "-calm")
    visitor, url = Visitor.on(stage), f"/health/{parcels.topic}"
    assert "0 stopped 0 breaking rules 2 unknown 0 needs a look 0 healthy" in visitor.open("/health").text

    parcels.send(*[GOOD] * 7, BAD)
    worker = stage.start()
    stage.until(lambda: len(stage.verdicts("busy")) > 7 if worker.ready() else None)
    overview = visitor.until("/health", "1 breaking rules 0 unknown 0 needs a look 1 healthy")
    assert re.search(rf"{parcels.topic} breaking rules {RULE} 1 violation lately since .* depot 0 12.5%", overview.text)
    assert [each["text"] for each in visitor.click("1 healthy").links if each.get("class") == "name"] == [calm.topic]
    first = visitor.until(url, "its last window failed")  # A worker reports its verdicts only every few seconds.

    worker.stop()
    assert "2 unknown 0 needs a look 0 healthy" in Visitor.on(stage).open("/health").text
    stage.start().ready()
    parcels.send(BAD)
    parcels.until_routed()
    visitor = Visitor.on(stage)
    visitor.until(url, "2 violations lately")
    later = visitor.until(url, "its last window failed")

    assert (since(later, RULE), since(later, "busy")) == (since(first, RULE), since(first, "busy"))
    assert since(later, "busy").endswith(min(each["window_start"] for each in stage.verdicts("busy"))[11:19])
    assert ("Traffic 9 records" in later.text, "Rejections 2 dead letters" in later.text) == (True, True)
    assert sum(each.get("class") == "failed" for each in later.tags) > 7
    assert [each["tag"] for each in later.tags].count("line") == 1


def test_traffic_is_counted_when_it_is_small_and_estimated_when_it_is_not(stage, monkeypatch):
    topic, start = stage.topic(partitions=2), now_ms() - 10_000
    for second, partition in [(-1, 0), (0, 0), (0, 1), (2, 0), (2, 0), (2, 1), (3, 1)]:
        stage.send(topic, b"x", partition=partition, timestamp=start + second * 1000)
    settings = Visitor.on(stage).sources.settings
    arguments = (
        TopicReader(settings.connect_kafka(), settings),
        topic,
        range(start, start + 3000, 1000),
        lambda *_: None,
    )

    assert counting.arrivals(*arguments) == ([2, 0, 3], False)
    monkeypatch.setattr(counting, "MOST_COUNTED", 2)
    assert counting.arrivals(*arguments) == ([2, 0, 3], True)


def test_pause_resume_and_waive_each_take_a_reason_and_a_confirmation(stage, cli):
    parcels, visitor = Parcels(stage, cli), Visitor.on(stage)
    url = f"/health/{parcels.topic}"
    stage.start().ready()
    visitor.open(url)

    assert "Its consumers get nothing meanwhile" in visitor.click("Pause").text
    assert "Say why" in visitor.press("Pause the topic", reason=" ").problem("reason")
    assert parcels.status()["controls"] == []
    assert "Applied by 1 worker" in visitor.press("Pause the topic", reason="<b>bad deploy</b>").text
    assert (parcels.status()["state"], parcels.status()["controls"][0]["reason"]) == ("paused", "<b>bad deploy</b>")
    parcels.send(BAD)

    visitor.until(url, "<b>bad deploy</b>")
    visitor.click("Waive a rule")
    assert "is counted, and blocks nothing" in visitor.press("Waive the rule", rule=RULE, reason="known").text
    visitor.open(url)
    visitor.click("Resume")
    parcels.run("pause", "--reason=another cause")
    assert "since you looked" in visitor.press("Resume the topic", reason="mended").text
    assert "another cause" in visitor.open(f"{url}/resume").text
    visitor.press("Resume the topic", reason="mended")
    parcels.until_routed()
    assert parcels.numbers("valid") == [0]

    visitor.until(url, "waived by")
    visitor.click("Withdraw")
    assert "blocks again" in visitor.press("Withdraw the waiver", reason="done").text
    assert parcels.status()["waivers"] == []


def test_a_held_topic_says_what_resuming_it_accepts(stage, cli):
    parcels, visitor = Parcels(stage, cli, partitions=1), Visitor.on(stage)
    parcels.register("2.0.0")
    parcels.send(*[LIGHT] * 150)
    stage.start()

    assert f"{parcels.topic} held {RULE} held:" in visitor.until("/health", "1 stopped").text
    visitor.click(parcels.topic)
    assert "the records become dead letters" in visitor.click("Resume").text
    visitor.press("Resume the topic", reason="the producer is wrong")
    parcels.until_routed()
    assert len(parcels.numbers("dlq")) == 150


def test_dead_letters_are_counted_read_and_after_a_dry_run_replayed_or_dismissed(stage, cli):
    parcels, visitor = Parcels(stage, cli, partitions=1), Visitor.on(stage)
    url = f"/dead-letters/{parcels.topic}"
    parcels.send(GOOD, -1, -2, -50)
    stage.send(parcels.topic, b"<img src=x>")
    stage.start()
    stage.until(lambda: parcels.status()["dead_letters"] == {"open": 4, "replayed": 0, "dismissed": 0})

    visitor.open("/dead-letters")
    assert re.search(rf"{RULE} 3 3 0 0 .* malformed 1 1 0 0", visitor.click(parcels.topic).text)
    assert "No dead letter matches" in visitor.press("Filter", until="1h").text
    assert "Dismiss" not in visitor.screen.text.replace("Dismissed", "")
    assert "is neither a time" in visitor.press("Filter", until="yesterday").text
    assert 'id "3" grams -50 breaks a rule' in visitor.open(f"{url}/0/3").text
    assert "<img src=x>" in visitor.open(f"{url}/0/4").text
    assert "There is no such dead letter" in visitor.open(f"{url}/0/0").text

    assert "There is nothing to replay" in visitor.open(f"{url}/replay", since="1h").text
    parcels.register("1.0.1", least=-10)
    visitor.open(url, rule=RULE)
    assert "2 of 3 dead letters would be sent back" in visitor.click("Replay these").text
    assert "1 still invalid" in visitor.screen.text
    assert parcels.status()["dead_letters"]["replayed"] == 0
    assert "Sent 2 of 3 dead letters" in visitor.press("Replay 2 dead letters").text

    visitor.open(url, rule="malformed")
    assert "1 of 1 dead letter would be dismissed" in visitor.click("Dismiss these").text
    stage.send(parcels.topic, b"after the dry run")
    stage.until(lambda: any(each.value() == b"after the dry run" for each in stage.read(f"{parcels.topic}.dlq")))
    assert "Say why" in visitor.press("Dismiss").problem("reason")
    visitor.open(visitor.screen.url)
    assert "Dismissed 1 of 1 dead letter" in visitor.press("Dismiss", reason="a test message").text
    assert "malformed 2 1 0 1" in visitor.open(url).text
    assert "a test message" in visitor.open(f"{url}/0/4").text


def test_no_page_shows_a_value_that_any_version_classifies(stage):
    topic, visitor = stage.topic(), Visitor.on(stage)
    total = {"id": "total", "type": "sql", "query": "SELECT SUM(pay) FROM {object}", "mustBeLessThan": 1}

    def contract(version, **classified):
        fields = prop("name", logicalTypeOptions={"maxLength": 3}), prop("pay", "integer"), prop("desk")
        fields = [each | classified for each in fields[:2]] + [fields[2]]
        return document(
            *fields, topic=topic, version=version, servers=JSON_SERVERS, quality=[total], settings=BUSY["settings"]
        )

    stage.register(contract("1.0.0"))
    stage.start().ready()
    start = now_ms()
    for second, name in enumerate(("Hunter", "Ann", "Ann")):  # A topic's first window gets no verdict.
        value = json.dumps({"name": name, "pay": 77177, "desk": "open plan"}).encode()
        stage.until(lambda due=start + 1500 * second: now_ms() >= due)
        stage.send(topic, value, key="Hunter")
    stage.until(lambda: any(each["value"] for each in stage.verdicts("total")))
    stage.register(contract("1.0.1", classification="confidential"))
    stage.register(contract("1.1.0"))
    visitor.write("c.yaml", contract("1.1.0"))

    screens = [visitor.open(f"/dead-letters/{topic}/0/0"), visitor.open(f"/health/{topic}")]
    for field, kind, typed in (
        ("pay", "range", {"maximum": "5"}),
        ("pay", "aggregate", {"function": "MAX", "limit": "1e9"}),
    ):
        visitor.open("/edit/c.yaml", object=topic, field=field, kind=kind)
        screens.append(visitor.press("Preview", **typed))

    assert 'name hidden breaks a rule pay hidden desk "open plan"' in screens[0].text
    assert "The value is hidden" in screens[1].text
    assert "It would have rejected 3 of 3 records" in screens[2].text
    assert "would have failed" in screens[3].text
    assert [found for each in screens for found in re.findall("Hunter|77,?177|154,?354", each.html)] == []


def test_a_file_can_hide_a_value_before_it_is_registered_and_can_reveal_none(stage):
    topic, visitor = stage.topic(), Visitor.on(stage)
    name, secret = prop("name", logicalTypeOptions={"maxLength": 3}), prop("pin", classification="restricted")
    stage.register(document(name, secret, prop("desk"), topic=topic, servers=JSON_SERVERS))
    stage.send(topic, b'{"name": "Hunter", "desk": "open plan", "undeclared": "Hunter"}')
    stage.catch_up()
    fields = name | {"classification": "confidential"}, prop("undeclared"), prop("desk")
    visitor.write("c.yaml", document(*fields, topic=topic, servers=JSON_SERVERS))

    screen = visitor.open(f"/dead-letters/{topic}/0/0")

    assert ('name hidden breaks a rule desk "open plan"' in screen.text, "Hunter" in screen.html) == (True, False)


def test_a_rule_is_tried_on_the_topic_and_a_contract_is_drafted_from_one(stage, cli):
    parcels, visitor = Parcels(stage, cli, partitions=1), Visitor.on(stage)
    parcels.send(GOOD, 900, LIGHT, BAD)
    visitor.open("/new")
    assert "doesn't exist" in visitor.press("Draft it", name="no-such-topic").problem("name")
    visitor.open("/new", **{"from": "subject"})
    assert "It describes" in visitor.press("Draft it", name=f"{parcels.topic}-value").text
    visitor.open("/new")
    visitor.press("Draft it", name=parcels.topic, id="drafted")
    assert "grams int" in visitor.press("Save the contract").text

    visitor.write("c.yaml", parcels.run("pull").out)
    visitor.open("/edit/c.yaml", object=parcels.topic, field="grams", kind="range")
    text = visitor.press("Preview", maximum="600").text

    assert "rejected 1 of 4 records. grams.maximum partition 0, offset 1 grams must be at most 600, found 900" in text
    assert "Compared with the registered 1.0.0, 1 are newly rejected and 0 newly accepted" in text
    assert "1.0.0 → 2.0.0 Compared with 1.0.0 in the registry" in text
    visitor.press("Save as version 2.0.0")
    assert [each["version"] for each in json.loads(parcels.run("versions", "--format=json").out)["versions"]] == [
        "1.0.0"
    ]


def test_with_kafka_down_nothing_is_healthy_and_the_rest_works(stage, cli, monkeypatch):
    monkeypatch.setattr("gatekeeper.kafka.clients.REQUEST_SECONDS", 0.5)
    parcels, visitor = Parcels(stage, cli), Visitor.on(stage, bootstrap_servers=f"127.0.0.1:{free_port()}")
    visitor.write("c.yaml", parcels.run("pull").out)

    for url in ("/health", f"/health/{parcels.topic}", "/dead-letters", f"/dead-letters/{parcels.topic}"):
        assert "unknown. Can't reach Kafka" in visitor.open(url).text
        assert "healthy" not in visitor.screen.text
    visitor.open(f"/health/{parcels.topic}/pause")
    refused = visitor.press("Pause the topic", reason="my words")
    assert ("Can't reach Kafka" in refused.text, refused.forms[0]["values"]["reason"]) == (True, "my words")
    assert "1.0.0 live" in visitor.open("/").text
    visitor.open("/edit/c.yaml", object=parcels.topic, field="id", kind="present")
    assert "It could not be tried on the topic. Can't reach Kafka" in visitor.press("Preview").text
    assert "Saved c.yaml" in visitor.press("Save").text
