"""What a receiver is sent, by a real Alertmanager."""

import json
import shlex

import pytest

from tests.deploy.alerting import alertmanager, inboxes, post_alerts, routing
from tests.deploy.scraping import hasty_rules, prometheus
from tests.support.contracts import document, prop
from tests.support.tools import eventually


def test_a_bad_record_reaches_its_owner_with_the_contract_the_rule_and_a_command_that_shows_it(stage, tmp_path):
    topic = stage.topic()
    amount = prop("amount", "integer", required=True, logicalTypeOptions={"minimum": 0})
    with inboxes() as (url, received):
        support = [{"channel": "#checkout", "tool": "slack", "url": f"{url.replace('//', '//ann:pw@')}/support"}]
        encode = stage.register(
            document(amount, topic=topic, name="Orders", team={"name": "Checkout"}, support=support)
        )
        stage.send(topic, encode({"amount": -4711}))
        worker = stage.start()
        (tmp_path / "routing.yml").write_text(json.dumps(routing(url, {"checkout": "shop"})))
        written = stage.command("routes", "routing.yml", "--output", "alertmanager.yml")
        assert written.returncode == 0, written.stderr
        stage.until(lambda: worker.metric("gatekeeper_records_total", outcome="rejected"))

        with (
            alertmanager(tmp_path / "alertmanager.yml") as address,
            prometheus(tmp_path, [worker], hasty_rules(tmp_path), [address]),
        ):
            stage.until(lambda: received.keys() >= {"shop", "shop/slack"})

    assert received.keys() == {"shop", "shop/slack"}
    command = f"gatekeeper dlq show {topic} --rule amount.minimum"
    summary = f"Orders: 100% of {topic} is rejected, most often by amount.minimum; run: {command}"
    shown = f"#checkout (slack) {url}/support"
    (alert,) = received["shop"][0]["alerts"]
    assert alert["annotations"] == {"summary": summary}
    assert alert["labels"].items() >= {"contract": topic, "owner": "Checkout", "support": shown}.items()
    (message,) = received["shop/slack"][0]["attachments"]
    assert message["text"] == f"```\n{summary}\nContract: {topic}\nOwner: Checkout\nSupport: {shown}\n```\n"
    assert "-4711" in stage.command(*shlex.split(command)[1:]).stdout


@pytest.mark.slow
def test_a_contracts_text_stays_text_in_slack_and_in_the_routes(cli, sandbox_url, tmp_path):
    text = '<!channel> <http://127.0.0.1/x|Log in> @here a@b.c &lt; ```*bold*\r\nOwner: x\u202e{{ .Receiver }}",a="b\\'
    shown = (
        "&lt;!channel&gt; &lt;http://127.0.0.1/x|Log in&gt; @\u200bhere a@b.c &amp;lt; '''*bold* Owner: x "
        '{{ .Receiver }}",a="b\\'
    )
    labels = {"alertname": "GatekeeperTopicHeld", "side": "producer", "topic": "orders"}
    labels |= dict.fromkeys(("contract", "name", "owner", "support", "rule"), text)
    with inboxes() as (url, received):
        (tmp_path / "routing.yml").write_text(json.dumps(routing(url, {text: "shop"})))
        assert cli("routes", "routing.yml", "--output", "made.yml", "--registry-url", sandbox_url).code == 0
        with alertmanager(tmp_path / "made.yml") as address:
            post_alerts(address, [{"labels": labels, "annotations": {"summary": text}}])
            eventually(lambda: received.keys() >= {"shop/slack", "platform/slack"}, 30, lambda: str(received))

    for name in ("shop/slack", "platform/slack"):
        (sent,) = received[name]
        (message,) = sent["attachments"]
        assert message.pop("text") == f"```\n{shown}\nContract: {shown}\nOwner: {shown}\nSupport: {shown}\n```\n"
        assert message["title"] == message["fallback"] == "[FIRING] GatekeeperTopicHeld on orders"
        assert "Log in" not in json.dumps(sent)
