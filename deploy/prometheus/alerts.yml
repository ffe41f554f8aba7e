# docs/guides/alerts.md says what to do about each alert. Route on the labels owner, severity and side.
groups:
  - name: gatekeeper
    rules:
      # One series a topic, to join on. Every worker exports contract_info, once for each live major.
      # With no live major there is none, so the last known name and owner stay, else the id and "unowned".
      - record: topic:gatekeeper_contract:info
        expr: |
          topk by (contract, topic) (1, group by (contract, topic, name, owner) (gatekeeper_contract_info))
          or on (contract, topic) (
            group by (contract, topic, name, owner) (topic:gatekeeper_contract:info)
            and on (contract, topic) gatekeeper_live_majors
          )
          or on (contract, topic) label_replace(
            label_replace(group by (contract, topic) (gatekeeper_live_majors), "name", "$1", "contract", "(.*)"),
            "owner", "unowned", "", ""
          )

      # Two workers may both report a partition while it moves.
      - record: topic:gatekeeper_consumer_lag_records:sum
        expr: sum by (contract, topic) (max by (contract, topic, partition) (gatekeeper_consumer_lag_records))

      - record: topic:gatekeeper_records:rate5m
        expr: sum by (contract, topic) (rate(gatekeeper_records_total[5m]))

      # The severity is the rule's own, from the contract.
      - alert: GatekeeperWindowFailed
        expr: |
          (min by (contract, topic, rule, dimension, severity) (gatekeeper_window_passed) == 0)
          * on (contract, topic) group_left (name, owner) topic:gatekeeper_contract:info
        labels: {side: producer}
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.topic }} failed {{ $labels.rule }} in its last window"

      # The rule is looked up in the summary: as a label, each change of the leading rule would restart the alert.
      - alert: GatekeeperHighRejectionRatio
        expr: |
          (
            sum by (contract, topic) (rate(gatekeeper_records_total{outcome="rejected"}[5m]))
            / topic:gatekeeper_records:rate5m > 0.05
          )
          * on (contract, topic) group_left (name, owner) topic:gatekeeper_contract:info
        for: 2m
        labels: {severity: error, side: producer}
        annotations:
          summary: >-
            {{ $labels.name }}: {{ $value | humanizePercentage }} of {{ $labels.topic }} is rejected
            {{- range printf `topk(1, sum by (rule) (rate(gatekeeper_violations_total{topic=%q,
            severity!~"info|warning|warn|low|minor|trivial"}[5m])) > 0)` $labels.topic | query }},
            most often by {{ .Labels.rule }}{{ end }}

      - alert: GatekeeperNoLiveMajor
        expr: |
          (
            max by (contract, topic) (gatekeeper_live_majors) == 0
            unless on (contract, topic) gatekeeper_topic_paused == 1
          )
          * on (contract, topic) group_left (name, owner) topic:gatekeeper_contract:info
        for: 5m
        labels: {severity: warning, side: producer}
        annotations:
          summary: "{{ $labels.name }}: no major is live, so {{ $labels.topic }} passes unchecked"

      - alert: GatekeeperLagGrowing
        expr: |
          (topic:gatekeeper_consumer_lag_records:sum > 10000 and deriv(topic:gatekeeper_consumer_lag_records:sum[5m]) > 0)
          * on (contract, topic) group_left (name, owner) topic:gatekeeper_contract:info
        for: 10m
        labels: {severity: warning, side: gate}
        annotations:
          summary: "{{ $labels.name }}: Gatekeeper is {{ $value | humanize }} records behind on {{ $labels.topic }}, and losing ground"

      - alert: GatekeeperTopicStalled
        expr: |
          (
            topic:gatekeeper_consumer_lag_records:sum > 0 and topic:gatekeeper_records:rate5m == 0
            unless on (contract, topic) gatekeeper_topic_paused == 1
          )
          * on (contract, topic) group_left (name, owner) topic:gatekeeper_contract:info
        for: 2m
        labels: {severity: error, side: gate}
        annotations:
          summary: "{{ $labels.name }}: {{ $value | humanize }} records wait in {{ $labels.topic }}, and none is being judged"

      - alert: GatekeeperTopicPaused
        expr: |
          (max by (contract, topic) (gatekeeper_topic_paused) == 1)
          * on (contract, topic) group_left (name, owner) topic:gatekeeper_contract:info
        for: 2m
        labels: {severity: error, side: gate}
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.topic }} is paused; the worker's log says why"

      # A worker finds such a gap as it starts, before its first scrape, where increase() alone would miss it.
      - alert: GatekeeperRecordsDeletedUnread
        expr: |
          sum by (contract, topic) (
            (gatekeeper_unread_records_total > 0 unless gatekeeper_unread_records_total offset 1h)
            or increase(gatekeeper_unread_records_total[1h]) > 0
          )
          * on (contract, topic) group_left (name, owner) topic:gatekeeper_contract:info
        labels: {severity: error, side: gate}
        annotations:
          summary: '{{ $labels.name }}: retention deleted about {{ printf "%.0f" $value }} unread records of {{ $labels.topic }}'

      - alert: GatekeeperDuplicateHorizonShortened
        expr: |
          sum by (contract, topic) (
            (gatekeeper_keys_forgotten_early_total > 0 unless gatekeeper_keys_forgotten_early_total offset 15m)
            or increase(gatekeeper_keys_forgotten_early_total[15m]) > 0
          )
          * on (contract, topic) group_left (name, owner) topic:gatekeeper_contract:info
        labels: {severity: warning, side: gate}
        annotations:
          summary: "{{ $labels.name }}: keys of {{ $labels.topic }} are forgotten early, so repeats may pass"

      # Also true when the workers have vanished from service discovery.
      - alert: GatekeeperDown
        expr: absent(up{job="gatekeeper"} == 1)
        for: 2m
        labels: {severity: critical, side: gate, owner: gatekeeper}
        annotations:
          summary: No worker answers, so no record is being judged
