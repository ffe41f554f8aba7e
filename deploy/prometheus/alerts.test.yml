# Run with: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a failed window is one alert, with two majors live and while its partition moves
    interval: 1m
    input_series:
      - &info0
        series: gatekeeper_contract_info{contract="c1",topic="orders",instance="a",name="Orders",owner="checkout",support="#checkout",version="1.0.0"}
        values: 1x150
      - &info1
        series: gatekeeper_contract_info{contract="c1",topic="orders",instance="a",name="Orders",owner="checkout",support="#checkout",version="2.0.0"}
        values: 1x150
      - &info2
        series: gatekeeper_contract_info{contract="c1",topic="orders",instance="b",name="Orders",owner="checkout",support="#checkout",version="2.0.0"}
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
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, rule: rowCount, dimension: coverage}
            exp_annotations: {summary: "Orders: orders failed rowCount in its last window; run: gatekeeper status orders"}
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
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 10% of orders is rejected, most often by amount.minimum; run: gatekeeper dlq show orders --rule amount.minimum"}

  - name: a batch that is rejected before the first scrape alerts, until good records follow
    interval: 1m
    input_series:
      - *info0
      - series: process_start_time_seconds{job="gatekeeper",instance="a"}
        values: _x5 290x30
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="rejected"}
        values: _x5 200x30
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="valid"}
        values: _x5 0x9 50+50x20
      - series: gatekeeper_violations_total{contract="c1",topic="orders",job="gatekeeper",instance="a",rule="amount.minimum",severity="error"}
        values: _x5 150x30
      - series: gatekeeper_violations_total{contract="c1",topic="orders",job="gatekeeper",instance="a",rule="id.unique",severity="error"}
        values: _x5 50x30
    alert_rule_test:
      - {eval_time: 6m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 8m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 100% of orders is rejected, most often by amount.minimum; run: gatekeeper dlq show orders --rule amount.minimum"}
      - eval_time: 14m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 100% of orders is rejected, most often by amount.minimum; run: gatekeeper dlq show orders --rule amount.minimum"}
      - {eval_time: 16m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}

  - name: so does the first batch of a topic that an old worker takes on
    interval: 1m
    input_series:
      - *info0
      - series: process_start_time_seconds{job="gatekeeper",instance="a"}
        values: 0x140
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="rejected"}
        values: _x130 200x10
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="valid"}
        values: _x130 600x10
      - series: gatekeeper_violations_total{contract="c1",topic="orders",job="gatekeeper",instance="a",rule="amount.minimum",severity="error"}
        values: _x130 200x10
    alert_rule_test:
      - {eval_time: 129m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 133m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 25% of orders is rejected, most often by amount.minimum; run: gatekeeper dlq show orders --rule amount.minimum"}
      - {eval_time: 137m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}

  - name: a worker that restarts under the same labels counts anew, though no counter falls
    interval: 1m
    input_series:
      - *info0
      - series: process_start_time_seconds{job="gatekeeper",instance="a"}
        values: 0x79 4790x20
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="rejected"}
        values: 200x100
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="valid"}
        values: 200x100
      - series: gatekeeper_violations_total{contract="c1",topic="orders",job="gatekeeper",instance="a",rule="amount.minimum",severity="error"}
        values: 190x79 stale
      - series: gatekeeper_violations_total{contract="c1",topic="orders",job="gatekeeper",instance="a",rule="id.unique",severity="error"}
        values: 10x79 200x20
    alert_rule_test:
      - {eval_time: 79m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 83m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 50% of orders is rejected, most often by id.unique; run: gatekeeper dlq show orders --rule id.unique"}
      - {eval_time: 87m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}

  - name: what a worker counted stays counted when it is gone
    interval: 1m
    input_series:
      - *info0
      - series: process_start_time_seconds{job="gatekeeper",instance="a"}
        values: 0x10 stale
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="rejected"}
        values: 0x9 30 stale
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="valid"}
        values: 0x9 70 stale
      - series: gatekeeper_violations_total{contract="c1",topic="orders",job="gatekeeper",instance="a",rule="id.unique",severity="error"}
        values: 0x9 30 stale
    alert_rule_test:
      - eval_time: 13m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 30% of orders is rejected, most often by id.unique; run: gatekeeper dlq show orders --rule id.unique"}
      - {eval_time: 17m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}

  - name: a worker that exports no start time counts anew when a counter falls
    interval: 1m
    input_series:
      - *info0
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="rejected"}
        values: 500x19 30x10
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="valid"}
        values: 500x19 70x10
      - series: gatekeeper_violations_total{contract="c1",topic="orders",job="gatekeeper",instance="a",rule="id.unique",severity="error"}
        values: 500x19 30x10
    alert_rule_test:
      - {eval_time: 19m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 23m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 30% of orders is rejected, most often by id.unique; run: gatekeeper dlq show orders --rule id.unique"}
      - {eval_time: 27m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}

  - name: old counts don't alert again after failed scrapes
    interval: 1m
    input_series:
      - *info0
      - series: process_start_time_seconds{job="gatekeeper",instance="a"}
        values: 0x79 stale _x19 0x20
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="rejected"}
        values: 200x79 stale _x19 200x20
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="valid"}
        values: 200x79 stale _x19 200x20
      - series: gatekeeper_unread_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a"}
        values: 40x79 stale _x19 40x20
    alert_rule_test:
      - {eval_time: 103m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - {eval_time: 103m, alertname: GatekeeperRecordsDeletedUnread, exp_alerts: []}

  - name: a quiet topic whose few records are all rejected alerts between them too, and for an hour after the last
    interval: 1m
    input_series:
      - *info0
      - series: process_start_time_seconds{job="gatekeeper",instance="a"}
        values: 0x120
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="rejected"}
        values: 0x9 1x19 2x19 3x70
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="valid"}
        values: 0x120
      - series: gatekeeper_violations_total{contract="c1",topic="orders",job="gatekeeper",instance="a",rule="amount.minimum",severity="error"}
        values: 0x9 1x19 2x19 3x70
    alert_rule_test:
      - {eval_time: 9m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 13m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 100% of orders is rejected, most often by amount.minimum; run: gatekeeper dlq show orders --rule amount.minimum"}
      - eval_time: 25m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 100% of orders is rejected, most often by amount.minimum; run: gatekeeper dlq show orders --rule amount.minimum"}
      - eval_time: 31m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 100% of orders is rejected, most often by amount.minimum; run: gatekeeper dlq show orders --rule amount.minimum"}
      - eval_time: 105m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 100% of orders is rejected, most often by amount.minimum; run: gatekeeper dlq show orders --rule amount.minimum"}
      - {eval_time: 112m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}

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
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: gate}
            exp_annotations: {summary: "Orders: Gatekeeper is 41k records behind on orders, and losing ground; run: gatekeeper status orders"}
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
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: gate}
            exp_annotations: {summary: "Orders: 7 records wait in orders, and none is being judged; run: gatekeeper status orders"}
      - {eval_time: 31m, alertname: GatekeeperTopicPaused, exp_alerts: []}
      - {eval_time: 35m, alertname: GatekeeperTopicStalled, exp_alerts: []}
      - eval_time: 35m
        alertname: GatekeeperTopicPaused
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: gate}
            exp_annotations: {summary: "Orders: orders is paused; run: gatekeeper status orders"}

  - name: records deleted unread alert for an hour, even if they were counted before the first scrape
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: _x5 0x135
      - series: gatekeeper_unread_records_total{contract="c1",topic="orders",instance="a"}
        values: _x5 40x64 65x70
    alert_rule_test:
      - {eval_time: 4m, alertname: GatekeeperRecordsDeletedUnread, exp_alerts: []}
      - eval_time: 6m
        alertname: GatekeeperRecordsDeletedUnread
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: gate}
            exp_annotations: {summary: "Orders: retention deleted about 40 unread records of orders; run: gatekeeper status orders"}
      - {eval_time: 68m, alertname: GatekeeperRecordsDeletedUnread, exp_alerts: []}
      - eval_time: 75m
        alertname: GatekeeperRecordsDeletedUnread
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: gate}
            exp_annotations: {summary: "Orders: retention deleted about 25 unread records of orders; run: gatekeeper status orders"}
      - {eval_time: 135m, alertname: GatekeeperRecordsDeletedUnread, exp_alerts: []}

  - name: records deleted unread alert again when a restarted worker finds as many
    interval: 1m
    input_series:
      - *info0
      - series: process_start_time_seconds{job="gatekeeper",instance="a"}
        values: 0x79 4790x20
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="valid"}
        values: 0x100
      - series: gatekeeper_unread_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a"}
        values: 40x100
    alert_rule_test:
      - {eval_time: 79m, alertname: GatekeeperRecordsDeletedUnread, exp_alerts: []}
      - eval_time: 81m
        alertname: GatekeeperRecordsDeletedUnread
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: gate}
            exp_annotations: {summary: "Orders: retention deleted about 40 unread records of orders; run: gatekeeper status orders"}

  - name: a topic whose only batch came before the first scrape is not stalled yet
    interval: 1m
    input_series:
      - *info0
      - series: process_start_time_seconds{job="gatekeeper",instance="a"}
        values: 0x10
      - series: gatekeeper_records_total{contract="c1",topic="orders",job="gatekeeper",instance="a",outcome="valid"}
        values: 200x10
      - series: gatekeeper_consumer_lag_records{contract="c1",topic="orders",job="gatekeeper",instance="a",partition="0"}
        values: 7x10
    alert_rule_test:
      - {eval_time: 4m, alertname: GatekeeperTopicStalled, exp_alerts: []}

  - name: a topic that any worker can't judge alerts once, and a paused one alerts only as paused
    interval: 1m
    input_series:
      - *info0
      - series: gatekeeper_topic_not_judging{contract="c1",topic="orders",instance="a"}
        values: 0x4 1 0x3 1x19 0x5
      - series: gatekeeper_topic_not_judging{contract="c1",topic="orders",instance="b"}
        values: 0x14 1x14 0x5
      - series: gatekeeper_topic_paused{contract="c1",topic="orders",instance="a"}
        values: 0x19 1x9 0x5
    alert_rule_test:
      - {eval_time: 6m, alertname: GatekeeperNotJudging, exp_alerts: []}
      - eval_time: 13m
        alertname: GatekeeperNotJudging
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: gate}
            exp_annotations: {summary: "Orders: orders is not being judged; run: gatekeeper status orders"}
      - eval_time: 18m
        alertname: GatekeeperNotJudging
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: gate}
            exp_annotations: {summary: "Orders: orders is not being judged; run: gatekeeper status orders"}
      - {eval_time: 25m, alertname: GatekeeperNotJudging, exp_alerts: []}
      - {eval_time: 31m, alertname: GatekeeperNotJudging, exp_alerts: []}

  - name: a disk alerts with under a fifth free, until it is enlarged
    interval: 1m
    input_series:
      - series: gatekeeper_state_dir_bytes{instance="a",space="used"}
        values: 17e9x40
      - series: gatekeeper_state_dir_bytes{instance="a",space="free"}
        values: 3e9x19 23e9x20
    alert_rule_test:
      - {eval_time: 5m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - eval_time: 15m
        alertname: GatekeeperDiskFilling
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, side: gate, owner: gatekeeper}
            exp_annotations: {summary: "a has 2.794GiB left for unique keys; their topics pause at 256MiB"}
      - {eval_time: 21m, alertname: GatekeeperDiskFilling, exp_alerts: []}

  - name: a disk that others have filled alerts, however few the keys
    interval: 1m
    input_series:
      - series: gatekeeper_state_dir_bytes{instance="a",space="used"}
        values: 1e6x20
      - series: gatekeeper_state_dir_bytes{instance="a",space="free"}
        values: 4e8x20
    alert_rule_test:
      - eval_time: 15m
        alertname: GatekeeperDiskFilling
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, side: gate, owner: gatekeeper}
            exp_annotations: {summary: "a has 381.5MiB left for unique keys; their topics pause at 256MiB"}

  - name: a disk that will be full within a day alerts while most of it is free, and one that fills slowly does not
    interval: 1m
    input_series:
      - series: gatekeeper_state_dir_bytes{instance="a",space="used"}
        values: 0+2e7x150
      - series: gatekeeper_state_dir_bytes{instance="a",space="free"}
        values: 20000000000-20000000x150
      - series: gatekeeper_state_dir_bytes{instance="b",space="used"}
        values: 0+2e6x150
      - series: gatekeeper_state_dir_bytes{instance="b",space="free"}
        values: 20000000000-2000000x150
    alert_rule_test:
      - {eval_time: 30m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - eval_time: 150m
        alertname: GatekeeperDiskFilling
        exp_alerts:
          - exp_labels: {instance: a, severity: warning, side: gate, owner: gatekeeper}
            exp_annotations: {summary: "a has 15.83GiB left for unique keys; their topics pause at 256MiB"}

  - name: a restore that takes half of the disk and then stops is no trend
    interval: 1m
    input_series:
      - series: gatekeeper_state_dir_bytes{instance="a",space="used"}
        values: 0+1e9x10 1e10x140
      - series: gatekeeper_state_dir_bytes{instance="a",space="free"}
        values: 20000000000-1000000000x10 1e10x140
      - series: gatekeeper_state_dir_bytes{instance="b",space="used"}
        values: 0x69 0+1e9x10 1e10x70
      - series: gatekeeper_state_dir_bytes{instance="b",space="free"}
        values: 2e10x69 20000000000-1000000000x10 1e10x70
    alert_rule_test:
      - {eval_time: 15m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - {eval_time: 65m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - {eval_time: 70m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - {eval_time: 72m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - {eval_time: 75m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - {eval_time: 85m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - {eval_time: 130m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - {eval_time: 135m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - {eval_time: 140m, alertname: GatekeeperDiskFilling, exp_alerts: []}
      - {eval_time: 145m, alertname: GatekeeperDiskFilling, exp_alerts: []}

  - name: a skipped check is one alert for all workers, until the grant is given
    interval: 1m
    input_series:
      - series: gatekeeper_check_skipped{instance="a",check="claims"}
        values: 1x9 0x5
      - series: gatekeeper_check_skipped{instance="b",check="claims"}
        values: 1x9 0x5
      - series: gatekeeper_check_skipped{instance="a",check="clock"}
        values: 0x15
    alert_rule_test:
      - {eval_time: 3m, alertname: GatekeeperCheckSkipped, exp_alerts: []}
      - eval_time: 8m
        alertname: GatekeeperCheckSkipped
        exp_alerts:
          - exp_labels: {check: claims, severity: warning, side: gate, owner: gatekeeper}
            exp_annotations: {summary: "A worker may not make the safety check claims; its log names the grant"}
      - {eval_time: 11m, alertname: GatekeeperCheckSkipped, exp_alerts: []}

  - name: a contract whose last major is retired still has its name and owner
    interval: 1m
    input_series:
      - series: gatekeeper_contract_info{contract="c1",topic="orders",instance="a",name="Orders",owner="checkout",support="#checkout",version="1.0.0"}
        values: 1x5 stale
      - series: gatekeeper_live_majors{contract="c1",topic="orders",instance="a"}
        values: 1x5 0x30
    alert_rule_test:
      - {eval_time: 5m, alertname: GatekeeperNoLiveMajor, exp_alerts: []}
      - eval_time: 30m
        alertname: GatekeeperNoLiveMajor
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer}
            exp_annotations: {summary: "Orders: no major is live, so orders passes unchecked; run: gatekeeper status orders"}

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
            exp_annotations: {summary: "c1: orders is paused; run: gatekeeper status orders"}

  - name: a coming major's rejections alert with their share and rule, until its day, and are no rejections of today
    interval: 1m
    input_series:
      - *info0
      - *info1
      - series: gatekeeper_major_effective_timestamp_seconds{contract="c1",topic="orders",instance="a",major="2"}
        values: 2400x60
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: 0+100x60
      - series: gatekeeper_coming_records_total{contract="c1",topic="orders",instance="a",major="2",outcome="would_pass"}
        values: 0+50x60
      - series: gatekeeper_coming_records_total{contract="c1",topic="orders",instance="a",major="2",outcome="misfit"}
        values: 0+50x10 525+25x49
      - series: gatekeeper_coming_records_total{contract="c1",topic="orders",instance="a",major="2",outcome="would_reject"}
        values: 0x10 25+25x49
      - series: gatekeeper_coming_violations_total{contract="c1",topic="orders",instance="a",major="2",rule="depot.required"}
        values: 0x10 20+20x49
      - series: gatekeeper_coming_violations_total{contract="c1",topic="orders",instance="a",major="2",rule="id.minLength"}
        values: 0x10 5+5x49
    alert_rule_test:
      - {eval_time: 10m, alertname: GatekeeperComingMajorRejects, exp_alerts: []}
      - eval_time: 20m
        alertname: GatekeeperComingMajorRejects
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, major: "2", name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer}
            exp_annotations:
              summary: "Orders: major 2 would reject 12.5% of orders, most often by depot.required; it takes effect at 1970-01-01 00:40:00 +0000 UTC; run: gatekeeper status orders"
      - {eval_time: 20m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - {eval_time: 41m, alertname: GatekeeperComingMajorRejects, exp_alerts: []}

  - name: a schema is overdue once an hourly job has had its chance
    interval: 1m
    input_series:
      - *info0
      - series: gatekeeper_schema_overdue{contract="c1",topic="orders",instance="a",major="2"}
        values: 1x100 0x20
    alert_rule_test:
      - {eval_time: 70m, alertname: GatekeeperSchemaOverdue, exp_alerts: []}
      - eval_time: 95m
        alertname: GatekeeperSchemaOverdue
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, major: "2", name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer}
            exp_annotations: {summary: "Orders: major 2 is in effect, but its schema is not in orders-value; with its file, run: gatekeeper register FILE"}
      - {eval_time: 102m, alertname: GatekeeperSchemaOverdue, exp_alerts: []}

  - name: drift names the command to run, and resolves an hour after its last record
    interval: 1m
    input_series:
      - *info0
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: 0+100x110
      - series: gatekeeper_drifted_records_total{contract="c1",topic="orders",instance="a"}
        values: 0x10 3x100
    alert_rule_test:
      - {eval_time: 10m, alertname: GatekeeperSchemaDrift, exp_alerts: []}
      - eval_time: 20m
        alertname: GatekeeperSchemaDrift
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: info, side: producer}
            exp_annotations: {summary: "Orders: records of orders have fields that the contract lacks; run: gatekeeper drift orders"}
      - {eval_time: 75m, alertname: GatekeeperSchemaDrift, exp_alerts: []}

  - name: a hold is one alert, at once, with its ways out, and is no stall or lag until it is over
    interval: 1m
    input_series:
      - *info0
      - series: gatekeeper_topic_held{contract="c1",topic="orders",instance="a",rule="",major=""}
        values: 0x4 stale _x24 0x20
      - series: gatekeeper_topic_held{contract="c1",topic="orders",instance="a",rule="depot.required",major="2"}
        values: _x5 1x24 stale
      - series: gatekeeper_topic_held{contract="c1",topic="orders",instance="b",rule="depot.required",major="2"}
        values: _x5 1x24 stale
      - series: gatekeeper_topic_held{contract="c1",topic="orders",instance="c",rule="",major=""}
        values: 0x50
      - series: gatekeeper_topic_paused{contract="c1",topic="orders",instance="a"}
        values: 0x50
      - series: gatekeeper_topic_not_judging{contract="c1",topic="orders",instance="a"}
        values: 0x4 1x45
      - series: gatekeeper_consumer_lag_records{contract="c1",topic="orders",instance="a",partition="0"}
        values: 0x4 20000+1000x45
    alert_rule_test:
      - {eval_time: 4m, alertname: GatekeeperTopicHeld, exp_alerts: []}
      - eval_time: 5m
        alertname: GatekeeperTopicHeld
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer, rule: depot.required, major: "2"}
            exp_annotations:
              summary: >-
                Orders: orders is held, since a flood of records breaks depot.required. Register a corrected contract,
                or take the major back (gatekeeper retire c1 --major 2), or let the records pass (gatekeeper waive
                orders --rule depot.required --for 1h --reason TEXT), or accept the rejections (gatekeeper resume
                orders). To choose, run: gatekeeper status orders
      - {eval_time: 29m, alertname: GatekeeperNotJudging, exp_alerts: []}
      - {eval_time: 29m, alertname: GatekeeperTopicStalled, exp_alerts: []}
      - {eval_time: 29m, alertname: GatekeeperLagGrowing, exp_alerts: []}
      - {eval_time: 29m, alertname: GatekeeperTopicPaused, exp_alerts: []}
      - {eval_time: 30m, alertname: GatekeeperTopicHeld, exp_alerts: []}
      - eval_time: 45m
        alertname: GatekeeperNotJudging
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: gate}
            exp_annotations:
              summary: >-
                Orders: orders is not being judged; run: gatekeeper status orders
      - eval_time: 45m
        alertname: GatekeeperTopicStalled
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: gate}
            exp_annotations:
              summary: >-
                Orders: 60k records wait in orders, and none is being judged; run: gatekeeper status orders
      - eval_time: 45m
        alertname: GatekeeperLagGrowing
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: gate}
            exp_annotations:
              summary: >-
                Orders: Gatekeeper is 60k records behind on orders, and losing ground; run: gatekeeper status orders

  - name: a hold offers no major that it does not blame, and no waiver of a built-in rule
    interval: 1m
    input_series:
      - *info0
      - series: gatekeeper_topic_held{contract="c1",topic="orders",instance="a",rule="schema",major=""}
        values: 1 stale
      - series: gatekeeper_topic_held{contract="c1",topic="orders",instance="a",rule="schema.required",major=""}
        values: _ 1
    alert_rule_test:
      - eval_time: 0m
        alertname: GatekeeperTopicHeld
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer, rule: schema}
            exp_annotations:
              summary: >-
                Orders: orders is held, since a flood of records breaks schema. Register a corrected contract, or accept
                the rejections (gatekeeper resume orders). To choose, run: gatekeeper status orders
      - eval_time: 1m
        alertname: GatekeeperTopicHeld
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer, rule: schema.required}
            exp_annotations:
              summary: >-
                Orders: orders is held, since a flood of records breaks schema.required. Register a corrected contract,
                or let the records pass (gatekeeper waive orders --rule schema.required --for 1h --reason TEXT), or
                accept the rejections (gatekeeper resume orders). To choose, run: gatekeeper status orders

  - name: an id in a command is quoted, or left out if quotes might not hold
    interval: 1m
    input_series:
      - series: gatekeeper_contract_info{contract="web orders",topic="orders",name="Orders",owner="checkout"}
        values: 1x2
      - series: gatekeeper_topic_held{contract="web orders",topic="orders",rule="lines[].größe",major="0.2"}
        values: 1 stale
      - series: gatekeeper_topic_held{contract="web orders",topic="orders",rule="a'$(id)'",major=""}
        values: _ 1 stale
      - series: gatekeeper_topic_held{contract="web orders",topic="orders",rule="--help",major=""}
        values: _ _ 1
    alert_rule_test:
      - eval_time: 0m
        alertname: GatekeeperTopicHeld
        exp_alerts:
          - exp_labels: {contract: web orders, topic: orders, name: Orders, owner: checkout, severity: error, side: producer, rule: "lines[].größe", major: "0.2"}
            exp_annotations:
              summary: >-
                Orders: orders is held, since a flood of records breaks lines[].größe. Register a corrected contract, or
                take the major back (gatekeeper retire 'web orders' --major 0.2), or let the records pass (gatekeeper
                waive orders --rule 'lines[].größe' --for 1h --reason TEXT), or accept the rejections (gatekeeper resume
                orders). To choose, run: gatekeeper status orders
      - eval_time: 1m
        alertname: GatekeeperTopicHeld
        exp_alerts:
          - exp_labels: {contract: web orders, topic: orders, name: Orders, owner: checkout, severity: error, side: producer, rule: "a'$(id)'"}
            exp_annotations:
              summary: >-
                Orders: orders is held, since a flood of records breaks a'$(id)'. Register a corrected contract, or let
                the records pass (gatekeeper waive orders --rule ID --for 1h --reason TEXT), or accept the rejections
                (gatekeeper resume orders). To choose, run: gatekeeper status orders
      - eval_time: 2m
        alertname: GatekeeperTopicHeld
        exp_alerts:
          - exp_labels: {contract: web orders, topic: orders, name: Orders, owner: checkout, severity: error, side: producer, rule: "--help"}
            exp_annotations:
              summary: >-
                Orders: orders is held, since a flood of records breaks --help. Register a corrected contract, or let
                the records pass (gatekeeper waive orders --rule ID --for 1h --reason TEXT), or accept the rejections
                (gatekeeper resume orders). To choose, run: gatekeeper status orders

  - name: a hold and retention alert at once when they are over half used, by the worker that is nearest
    interval: 1m
    input_series:
      - *info0
      - series: gatekeeper_hold_used_ratio{contract="c1",topic="orders",instance="a"}
        values: 0 0.5 0.6 1 0
      - series: gatekeeper_hold_used_ratio{contract="c1",topic="orders",instance="b"}
        values: 0 0.4 0.55 0.9 0
      - series: gatekeeper_retention_used_ratio{contract="c1",topic="orders",instance="a"}
        values: 0 0.25 0.5 0.75 0
      - series: gatekeeper_retention_used_ratio{contract="c1",topic="orders",instance="b"}
        values: 0 0 0 0.6 0
    alert_rule_test:
      - {eval_time: 1m, alertname: GatekeeperHoldEnding, exp_alerts: []}
      - eval_time: 2m
        alertname: GatekeeperHoldEnding
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: critical, side: producer}
            exp_annotations:
              summary: >-
                Orders: the hold on orders is 60% of the way to its end, when its rejections become dead letters; run:
                gatekeeper status orders
      - {eval_time: 2m, alertname: GatekeeperRetentionNear, exp_alerts: []}
      - eval_time: 3m
        alertname: GatekeeperRetentionNear
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: critical, side: gate}
            exp_annotations:
              summary: >-
                Orders: records that wait in orders have used 75% of its retention, after which Kafka deletes them
                unread; run: gatekeeper status orders
      - {eval_time: 4m, alertname: GatekeeperHoldEnding, exp_alerts: []}
      - {eval_time: 4m, alertname: GatekeeperRetentionNear, exp_alerts: []}

  - name: a waiver is one alert while it lasts, and its rule is not blamed for rejections
    interval: 1m
    input_series:
      - *info0
      - series: gatekeeper_waiver_end_timestamp_seconds{contract="c1",topic="orders",instance="a",rule="amount.minimum"}
        values: _ 600x8 stale
      - series: gatekeeper_waiver_end_timestamp_seconds{contract="c1",topic="orders",instance="b",rule="amount.minimum"}
        values: _ 600x8 stale
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: 0+90x10
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="rejected"}
        values: 0+10x10
      - series: gatekeeper_violations_total{contract="c1",topic="orders",instance="a",rule="amount.minimum",severity="waived"}
        values: 0+90x10
      - series: gatekeeper_violations_total{contract="c1",topic="orders",instance="a",rule="no gaps",severity="error"}
        values: 0+10x10
    alert_rule_test:
      - {eval_time: 0m, alertname: GatekeeperRuleWaived, exp_alerts: []}
      - eval_time: 1m
        alertname: GatekeeperRuleWaived
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: info, side: producer, rule: amount.minimum}
            exp_annotations:
              summary: >-
                Orders: amount.minimum is waived, and rejects no record of orders until 1970-01-01 00:10:00 +0000 UTC;
                run: gatekeeper status orders
      - eval_time: 8m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations:
              summary: >-
                Orders: 10% of orders is rejected, most often by no gaps; run: gatekeeper dlq show orders --rule 'no
                gaps'
      - {eval_time: 10m, alertname: GatekeeperRuleWaived, exp_alerts: []}

  - name: rejections with no rule to blame still end in a command
    interval: 1m
    input_series:
      - *info0
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="rejected"}
        values: 0+10x5
    alert_rule_test:
      - eval_time: 5m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations:
              summary: >-
                Orders: 100% of orders is rejected; run: gatekeeper status orders

  - name: a lower errorRate replaces the 5%, for its own topic only, and may be reached
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_error_rate_limit_ratio{contract="c1",topic="orders",instance="a"}
        values: 0.01x30
      - series: gatekeeper_error_rate_limit_ratio{contract="c1",topic="orders",instance="b"}
        values: 0.01x30
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: 0+99x10 1088+98x19
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="rejected"}
        values: 0+1x10 12+2x19
      - series: gatekeeper_live_majors{contract="c2",topic="refunds",instance="a"}
        values: 1x30
      - series: gatekeeper_records_total{contract="c2",topic="refunds",instance="a",outcome="valid"}
        values: 0+98x30
      - series: gatekeeper_records_total{contract="c2",topic="refunds",instance="a",outcome="rejected"}
        values: 0+2x30
    alert_rule_test:
      - {eval_time: 10m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 20m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 2% of orders is rejected; run: gatekeeper status orders"}

  - name: a higher errorRate replaces the 5%, until the contract no longer states it
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_error_rate_limit_ratio{contract="c1",topic="orders",instance="a"}
        values: 0.2x30 stale
      - series: gatekeeper_error_rate_limit_ratio{contract="c1",topic="orders",instance="b"}
        values: 0.2x30 stale
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: 0+70x10 790+90x29
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="rejected"}
        values: 0+30x10 310+10x29
    alert_rule_test:
      - eval_time: 10m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 30% of orders is rejected; run: gatekeeper status orders"}
      - {eval_time: 30m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 35m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 10% of orders is rejected; run: gatekeeper status orders"}

  - name: an errorRate of zero allows no rejection
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_error_rate_limit_ratio{contract="c1",topic="orders",instance="a"}
        values: 0x20
      - series: gatekeeper_error_rate_limit_ratio{contract="c1",topic="orders",instance="b"}
        values: 0x20
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: 0+200x10 2199 2399+200x8
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="rejected"}
        values: 0x10 1x9
    alert_rule_test:
      - {eval_time: 10m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 14m
        alertname: GatekeeperHighRejectionRatio
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: error, side: producer}
            exp_annotations: {summary: "Orders: 0.1% of orders is rejected; run: gatekeeper status orders"}
      - {eval_time: 17m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}

  - name: unverified records alert by rule for an hour, over all workers, even if counted before the first scrape
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="a",outcome="valid"}
        values: _x5 100x90
      - series: gatekeeper_records_total{contract="c1",topic="orders",instance="b",outcome="valid"}
        values: 0+10x95
      - series: gatekeeper_unverified_records_total{contract="c1",topic="orders",instance="a",rule="customer.reference"}
        values: _x5 40x90
      - series: gatekeeper_unverified_records_total{contract="c1",topic="orders",instance="b",rule="customer.reference"}
        values: 0x4 2x90
      - series: gatekeeper_unverified_records_total{contract="c1",topic="orders",instance="b",rule="product.reference"}
        values: 0x19 1x75
    alert_rule_test:
      - {eval_time: 4m, alertname: GatekeeperReferenceUnverified, exp_alerts: []}
      - eval_time: 6m
        alertname: GatekeeperReferenceUnverified
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, rule: customer.reference}
            exp_annotations: {summary: "Orders: in the last hour, 42 of the records of orders passed customer.reference with no parent found; run: gatekeeper status orders"}
      - {eval_time: 10m, alertname: GatekeeperHighRejectionRatio, exp_alerts: []}
      - eval_time: 20m
        alertname: GatekeeperReferenceUnverified
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, rule: customer.reference}
            exp_annotations: {summary: "Orders: in the last hour, 42 of the records of orders passed customer.reference with no parent found; run: gatekeeper status orders"}
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, rule: product.reference}
            exp_annotations: {summary: "Orders: in the last hour, 1 of the records of orders passed product.reference with no parent found; run: gatekeeper status orders"}
      - eval_time: 70m
        alertname: GatekeeperReferenceUnverified
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, rule: product.reference}
            exp_annotations: {summary: "Orders: in the last hour, 1 of the records of orders passed product.reference with no parent found; run: gatekeeper status orders"}
      - {eval_time: 82m, alertname: GatekeeperReferenceUnverified, exp_alerts: []}

  - name: retention alerts once while it is under the promise, and not when it is equal, endless or unknown
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_retention_promised_seconds{contract="c1",topic="orders",instance="a"}
        values: 259200x50
      - series: gatekeeper_retention_promised_seconds{contract="c1",topic="orders",instance="b"}
        values: 259200x50
      - series: gatekeeper_retention_configured_seconds{contract="c1",topic="orders",instance="a"}
        values: 259200x9 86400x9 Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf stale
      - series: gatekeeper_retention_configured_seconds{contract="c1",topic="orders",instance="b"}
        values: 259200x9 86400x9 Inf Inf Inf Inf Inf Inf Inf Inf Inf Inf stale
    alert_rule_test:
      - {eval_time: 9m, alertname: GatekeeperRetentionTooShort, exp_alerts: []}
      - {eval_time: 14m, alertname: GatekeeperRetentionTooShort, exp_alerts: []}
      - eval_time: 16m
        alertname: GatekeeperRetentionTooShort
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer}
            exp_annotations: {summary: "Orders: orders keeps records for 1d 0h 0m 0s, but the contract promises 3d 0h 0m 0s; run: gatekeeper status orders"}
      - {eval_time: 29m, alertname: GatekeeperRetentionTooShort, exp_alerts: []}
      - {eval_time: 45m, alertname: GatekeeperRetentionTooShort, exp_alerts: []}

  - name: each milestone alerts from 30 days before its date
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_milestone_timestamp_seconds{contract="c1",topic="orders",instance="a",major="2",milestone="generalAvailability"}
        values: 2592600x15
      - series: gatekeeper_milestone_timestamp_seconds{contract="c1",topic="orders",instance="a",major="1",milestone="endOfSupport"}
        values: 2592600x15
      - series: gatekeeper_milestone_timestamp_seconds{contract="c1",topic="orders",instance="a",major="1",milestone="endOfLife"}
        values: 2592600x15
      - series: gatekeeper_milestone_timestamp_seconds{contract="c1",topic="orders",instance="b",major="1",milestone="endOfLife"}
        values: 2592600x15
    alert_rule_test:
      - {eval_time: 9m, alertname: GatekeeperMilestoneNear, exp_alerts: []}
      - eval_time: 10m
        alertname: GatekeeperMilestoneNear
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, major: "2", milestone: generalAvailability}
            exp_annotations: {summary: "Orders: major 2 reaches its generalAvailability at 1970-01-31 00:10:00 +0000 UTC; run: gatekeeper status orders"}
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, major: "1", milestone: endOfSupport}
            exp_annotations: {summary: "Orders: major 1 reaches its endOfSupport at 1970-01-31 00:10:00 +0000 UTC; run: gatekeeper status orders"}
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, major: "1", milestone: endOfLife}
            exp_annotations: {summary: "Orders: major 1 reaches its endOfLife at 1970-01-31 00:10:00 +0000 UTC; run: gatekeeper status orders"}

  - name: a milestone's alert ends on its date, but that of endOfLife only when the major is retired
    interval: 1m
    input_series:
      - *info0
      - *info1
      - *info2
      - series: gatekeeper_milestone_timestamp_seconds{contract="c1",topic="orders",instance="a",major="2",milestone="generalAvailability"}
        values: 600x30
      - series: gatekeeper_milestone_timestamp_seconds{contract="c1",topic="orders",instance="a",major="1",milestone="endOfSupport"}
        values: 600x19 stale
      - series: gatekeeper_milestone_timestamp_seconds{contract="c1",topic="orders",instance="a",major="1",milestone="endOfLife"}
        values: 600x19 stale
    alert_rule_test:
      - eval_time: 9m
        alertname: GatekeeperMilestoneNear
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, major: "2", milestone: generalAvailability}
            exp_annotations: {summary: "Orders: major 2 reaches its generalAvailability at 1970-01-01 00:10:00 +0000 UTC; run: gatekeeper status orders"}
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, major: "1", milestone: endOfSupport}
            exp_annotations: {summary: "Orders: major 1 reaches its endOfSupport at 1970-01-01 00:10:00 +0000 UTC; run: gatekeeper status orders"}
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, major: "1", milestone: endOfLife}
            exp_annotations: {summary: "Orders: major 1 reaches its endOfLife at 1970-01-01 00:10:00 +0000 UTC; run: gatekeeper status orders"}
      - eval_time: 10m
        alertname: GatekeeperMilestoneNear
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, major: "1", milestone: endOfLife}
            exp_annotations: {summary: "Orders: major 1 is still live, though it reached its endOfLife at 1970-01-01 00:10:00 +0000 UTC; run: gatekeeper status orders"}
      - eval_time: 19m
        alertname: GatekeeperMilestoneNear
        exp_alerts:
          - exp_labels: {contract: c1, topic: orders, name: Orders, owner: checkout, support: "#checkout", severity: warning, side: producer, major: "1", milestone: endOfLife}
            exp_annotations: {summary: "Orders: major 1 is still live, though it reached its endOfLife at 1970-01-01 00:10:00 +0000 UTC; run: gatekeeper status orders"}
      - {eval_time: 21m, alertname: GatekeeperMilestoneNear, exp_alerts: []}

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
