"""Rejections that rate() can't see still alert, on a real Prometheus that scrapes a real worker."""

from tests.deploy.scraping import answers, hasty_rules, prometheus
from tests.support.contracts import document, prop
from tests.support.tools import free_port

HEALTHY, REJECTING = 0, 2


def test_a_batch_rejected_before_the_first_scrape_alerts_and_so_does_a_quiet_topic(stage, tmp_path):
    amount = prop("amount", "integer", required=True, logicalTypeOptions={"minimum": 0})
    early, quiet = stage.topic("-early"), stage.topic("-quiet")
    bad = {
        topic: stage.register(document(amount, topic=topic, name="Orders"))({"amount": -1}) for topic in (early, quiet)
    }
    address = f"127.0.0.1:{free_port()}"

    def reject_a_batch_at_start():
        stage.send(early, *[bad[early]] * 200)
        worker = stage.start(GATEKEEPER_LISTEN=address)
        stage.until(lambda: worker.metric("gatekeeper_records_total", topic=early, outcome="rejected") == 200)
        return worker

    worker = reject_a_batch_at_start()
    with prometheus(tmp_path, [worker], hasty_rules(tmp_path)) as ask:

        def firing():
            return {
                each["labels"]["topic"]: each["annotations"]["summary"]
                for each in ask("alerts")["alerts"]
                if (each["labels"]["alertname"], each["state"]) == ("GatekeeperHighRejectionRatio", "firing")
            }

        def summaries(*topics):
            return {
                topic: f"Orders: 100% of {topic} is rejected, most often by amount.minimum; "
                f"run: gatekeeper dlq show {topic} --rule amount.minimum"
                for topic in topics
            }

        def values(query):
            return [float(each["value"][1]) for each in ask("query", query=query)["result"]]

        def panels():
            found = answers(ask, topic=early)
            return (
                {labels["topic"]: value for labels, value in found["fleet", "Contracts by health", "A"]},
                [value for _, value in found["contract", "Rejected", "A"]],
                [labels["rule"] for labels, _ in found["contract", "Violations by rule", "A"]],
            )

        assert stage.until(firing) == summaries(early)
        plain_increase = f'increase(gatekeeper_records_total{{topic="{early}",outcome="rejected"}}[5m])'
        assert stage.until(lambda: values(plain_increase)) == [0]
        stage.until(lambda: panels() == ({early: REJECTING, quiet: HEALTHY}, [1], ["amount.minimum"]))

        stage.send(quiet, *[bad[quiet]] * 3)
        stage.until(lambda: firing() == summaries(early, quiet))

        # Under the same labels, the next worker's counter comes to the very same value.
        worker.stop()
        reject_a_batch_at_start()
        stage.until(
            lambda: values(f'topic:gatekeeper_counted:increase1h{{topic="{early}",outcome="rejected"}}') == [400]
        )
        assert {rule["health"] for group in ask("rules")["groups"] for rule in group["rules"]} == {"ok"}
