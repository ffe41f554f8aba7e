# Run with: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a failed window is one alert, with two majors live and while its partition moves
    interval: 1m
    input_series:
      - &info0
        series: gatekeeper_contract_info{contract="c1",topic="orders",instance="a",name="Orders",owner="checkout",version="1.0.0"}
        values: 1x150
      - &info1
        series: gatekeeper_contract_info{contract="c1",topic="orders",instance="a",name="Orders",owner="checkout",version="2.0.0"}
        values: 1x150
      - &info2
        series: gatekeeper_contract_info{contract="c1",topic="orders",instance="b",name="Orders",owner="checkout",version="2.0.0"}
        values: 1x150
      - series: gatekeeper_window_passed{contract="c1",topic="orders",instance="a",rule="rowCount",dimension="coverage",severity="warning"}
        values: 1 1 0 0 stale
      - series: gatekeeper_window_passed{contract="c1",topic="orders",instance="b",rule="rowCount",dimension="coverage",severity="warning"}
        values: _ _ _ 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: GatekeeperWindowFailed, exp_alerts: []}
      - eval_time: 3m
        alertname: GatekeeperWindowFailed
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, severity: warning, side: producer, rule: rowCount, dimension: coverage}
            exp_annotations: {summary: "Orders: orders failed rowCount in its last window"}
      - {eval_time: 5m, alertname: GatekeeperWindowFailed, exp_alerts: []}

  - name: the rejection ratio is over all workers, and names the leading rule that rejects
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: 0+900x30
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="b",outcome="valid"}
        values: 0x30
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="b",outcome="rejected"}
        values: 0+10x10 200+100x19
      - series: gatekeeper_violations_total{contract="c1",topic="orders",instance="b",rule="amount.minimum",severity="error"}
        values: 0+10x10 190+90x19
      - series: gatekeeper_violations_total{contract="c1",topic="orders",instance="b",rule="id.unique",severity="error"}
        values: 0x10 10+10x19
      - series: gatekeeper_violations_total{contract="c1",topic="orders",instance="a",rule="note.maxLength",severity="warning"}
        values: 0+900x30
    alert_rule_test:
      - {eval_time: 10m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 20m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, severity: error, side: producer}
            exp_annotations: {summary: "Orders: 10% of orders is rejected, most often by amount.minimum"}

  - name: lag alerts while it grows, counts a partition once, and is quiet while a backlog shrinks
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_consumer_lag_records{contract="c1",topic="orders",instance="a",partition="0"}
        values: 0+2000x20 39000-1000x20
      - series: gatekeeper_consumer_lag_records{contract="c1",topic="orders",instance="b",partition="0"}
        values: 0+2000x20 stale
      - series: gatekeeper_consumer_lag_records{contract="c1",topic="orders",instance="b",partition="1"}
        values: 1000x40
    alert_rule_test:
      - {eval_time: 10m, alertname: GatekeeperLagGrowing, exp_alerts: []}
      - eval_time: 20m
        alertname: GatekeeperLagGrowing
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, severity: warning, side: gate}
            exp_annotations: {summary: "Orders: Gatekeeper is 41k records behind on orders, and losing ground"}
      - {eval_time: 30m, alertname: GatekeeperLagGrowing, exp_alerts: []}

  - name: a topic is stalled only when records wait, and a paused one alerts as paused
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: 0+10x5 50x35
      - series: gatekeeper_consumer_lag_records{contract="c1",topic="orders",instance="a",partition="0"}
        values: 7x5 0x14 7x20
      - series: gatekeeper_topic_paused{contract="c1",topic="orders",instance="a"}
        values: 0x29 1x10
      - series: gatekeeper_topic_paused{contract="c1",topic="orders",instance="b"}
        values: 0x40
    alert_rule_test:
      - {eval_time: 5m, alertname: GatekeeperTopicStalled, exp_alerts: []}
      - {eval_time: 18m, alertname: GatekeeperTopicStalled, exp_alerts: []}
      - eval_time: 25m
        alertname: GatekeeperTopicStalled
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, severity: error, side: gate}
            exp_annotations: {summary: "Orders: 7 records wait in orders, and none is being judged"}
      - {eval_time: 31m, alertname: GatekeeperTopicPaused, exp_alerts: []}
      - {eval_time: 35m, alertname: GatekeeperTopicStalled, exp_alerts: []}
      - eval_time: 35m
        alertname: GatekeeperTopicPaused
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, severity: error, side: gate}
            exp_annotations: {summary: "Orders: orders is paused; the worker's log says why"}

  - name: records deleted unread alert for an hour, even if they were counted before the first scrape
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_unread_records_total{contract="c1",topic="orders",instance="a"}
        values: _x5 40x64 65x70
    alert_rule_test:
      - {eval_time: 4m, alertname: GatekeeperRecordsDeletedUnread, exp_alerts: []}
      - eval_time: 6m
        alertname: GatekeeperRecordsDeletedUnread
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, severity: error, side: gate}
            exp_annotations: {summary: "Orders: retention deleted about 40 unread records of orders"}
      - {eval_time: 68m, alertname: GatekeeperRecordsDeletedUnread, exp_alerts: []}
      - eval_time: 75m
        alertname: GatekeeperRecordsDeletedUnread
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, severity: error, side: gate}
            exp_annotations: {summary: "Orders: retention deleted about 25 unread records of orders"}
      - {eval_time: 135m, alertname: GatekeeperRecordsDeletedUnread, exp_alerts: []}

  - name: a shortened horizon alerts until keys are no longer forgotten
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_keys_forgotten_early_total{contract="c1",topic="orders",instance="a"}
        values: 0x20 500x30
    alert_rule_test:
      - {eval_time: 20m, alertname: GatekeeperDuplicateHorizonShortened, exp_alerts: []}
      - eval_time: 22m
        alertname: GatekeeperDuplicateHorizonShortened
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, severity: warning, side: gate}
            exp_annotations: {summary: "Orders: keys of orders are forgotten early, so repeats may pass"}
      - {eval_time: 40m, alertname: GatekeeperDuplicateHorizonShortened, exp_alerts: []}

  - name: a contract whose last major is retired still has its name and owner
    interval: 1m
    input_series:
      - series: gatekeeper_contract_info{contract="c1",topic="orders",instance="a",name="Orders",owner="checkout",version="1.0.0"}
        values: 1x5 stale
      - series: gatekeeper_live_majors{contract="c1",topic="orders",instance="a"}
        values: 1x5 0x30
    alert_rule_test:
      - {eval_time: 5m, alertname: GatekeeperNoLiveMajor, exp_alerts: []}
      - eval_time: 30m
        alertname: GatekeeperNoLiveMajor
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, severity: warning, side: producer}
            exp_annotations: {summary: "Orders: no major is live, so orders passes unchecked"}

  - name: a contract that never loaded alerts under its id
    interval: 1m
    input_series:
      - series: gatekeeper_live_majors{contract="c1",topic="orders",instance="a"}
        values: 0x10
      - series: gatekeeper_topic_paused{contract="c1",topic="orders",instance="a"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: GatekeeperNoLiveMajor, exp_alerts: []}
      - eval_time: 10m
        alertname: GatekeeperTopicPaused
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: c1, owner: unowned, severity: error, side: gate}
            exp_annotations: {summary: "c1: orders is paused; the worker's log says why"}

  - name: the service is down when no worker answers, or none is found
    interval: 1m
    input_series:
      - series: up{job="gatekeeper",instance="a"}
        values: 1x2 0x12 stale
      - series: up{job="gatekeeper",instance="b"}
        values: 1x9 0x5 stale
    alert_rule_test:
      - {eval_time: 9m, alertname: GatekeeperDown, exp_alerts: []}
      - eval_time: 13m
        alertname: GatekeeperDown
        exp_alerts:
          - exp_labels: {severity: critical, side: gate, owner: gatekeeper}
            exp_annotations: {summary: "No worker answers, so no record is being judged"}
      - eval_time: 30m
        alertname: GatekeeperDown
        exp_alerts:
          - exp_labels: {severity: critical, side: gate, owner: gatekeeper}
            exp_annotations: {summary: "No worker answers, so no record is being judged"}
