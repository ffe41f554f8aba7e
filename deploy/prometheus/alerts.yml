# docs/guides/alerts.md says what to do about each alert. Route on the labels owner, severity and side.
#
# A topic's summary ends in the command to run next. An id in a command is a contract's text, so the template "word"
# quotes it for the shell, or puts ID in its place if it holds a sign that a shell or a chat could make more of.
groups:
  - name: gatekeeper
    rules:
      # One series a topic, to join on. Every worker exports contract_info, once for each live major.
      # With no live major there is none, so the last known name and owner stay, else the id and "unowned".
      - record: topic:gatekeeper_contract:info
        expr: |
          topk by (contract, topic) (1, group by (contract, topic, name, owner, support) (gatekeeper_contract_info))
          or on (contract, topic) (
            group by (contract, topic, name, owner, support) (topic:gatekeeper_contract:info)
            and on (contract, topic) gatekeeper_live_majors
          )
          or on (contract, topic) label_replace(
            label_replace(group by (contract, topic) (gatekeeper_live_majors), "name", "$1", "contract", "(.*)"),
            "owner", "unowned", "", ""
          )

      # Two workers may both report a partition while it moves.
      - record: topic:gatekeeper_consumer_lag_records:sum
        expr: sum by (contract, topic) (max by (contract, topic, partition) (gatekeeper_consumer_lag_records))

      # rate() and increase() miss what a counter holds at its first scrape, and a restart after which it is no lower.
      # So each process gets series of its own, by its start time, which only a worker on Linux exports.
      - record: process:gatekeeper_counted:total
        expr: |
          (
            label_replace(gatekeeper_records_total > 0, "counter", "records", "", "")
            or label_replace(gatekeeper_violations_total > 0, "counter", "violations", "", "")
            or label_replace(gatekeeper_unread_records_total > 0, "counter", "unread_records", "", "")
            or label_replace(gatekeeper_unverified_records_total > 0, "counter", "unverified_records", "", "")
            or label_replace(gatekeeper_drifted_records_total > 0, "counter", "drifted_records", "", "")
            or label_replace(gatekeeper_coming_records_total > 0, "counter", "coming_records", "", "")
            or label_replace(gatekeeper_coming_violations_total > 0, "counter", "coming_violations", "", "")
          )
          * on (job, instance) group_left (started) (
            count_values by (job, instance) ("started", process_start_time_seconds{job="gatekeeper"})
            or on (job, instance) group by (job, instance) (gatekeeper_records_total)
          )

      # A series with no earlier value counts in full. That value is sought for an hour, to bridge failed scrapes.
      - record: topic:gatekeeper_counted:increase5m
        expr: |
          sum by (contract, topic, counter, outcome, rule, severity, major) (
            last_over_time(process:gatekeeper_counted:total[5m])
            - last_over_time(process:gatekeeper_counted:total[1h] offset 5m) >= 0
            or last_over_time(process:gatekeeper_counted:total[5m])
          ) > 0

      - record: topic:gatekeeper_counted:increase1h
        expr: |
          sum by (contract, topic, counter, outcome, rule, severity, major) (
            last_over_time(process:gatekeeper_counted:total[1h])
            - last_over_time(process:gatekeeper_counted:total[1h] offset 1h) >= 0
            or last_over_time(process:gatekeeper_counted:total[1h])
          ) > 0

      # The contract's errorRate, or else 5%.
      - record: topic:gatekeeper_rejection_limit:ratio
        expr: |
          max by (contract, topic) (gatekeeper_error_rate_limit_ratio)
          or 0.05 * group by (contract, topic) (topic:gatekeeper_contract:info)

      # The severity is the rule's own, from the contract.
      - alert: GatekeeperWindowFailed
        expr: |
          (min by (contract, topic, rule, dimension, severity) (gatekeeper_window_passed) == 0)
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        labels: {side: producer}
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.topic }} failed {{ $labels.rule }} in its last window; run: gatekeeper status {{ $labels.topic }}"

      # The hour is for a quiet topic, whose alert would otherwise resolve between one bad record and the next.
      # The rule is looked up in the summary: as a label, each change of the leading rule would restart the alert.
      - alert: GatekeeperHighRejectionRatio
        expr: |
          (
            sum by (contract, topic) (topic:gatekeeper_counted:increase5m{outcome="rejected"})
            / sum by (contract, topic) (topic:gatekeeper_counted:increase5m{counter="records"})
            > topic:gatekeeper_rejection_limit:ratio
            or sum by (contract, topic) (topic:gatekeeper_counted:increase1h{outcome="rejected"})
            / sum by (contract, topic) (topic:gatekeeper_counted:increase1h{counter="records"}) == 1
          )
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 2m
        labels: {severity: error, side: producer}
        annotations:
          summary: >-
            {{ $labels.name }}: {{ $value | humanizePercentage }} of {{ $labels.topic }} is rejected
            {{- define "word" }}{{ reReplaceAll `(?s)^-.*|.*[^\pL\pN_ .,:/*+=()\[\]{}-].*` "ID" .
            | reReplaceAll `.*[^\w.:/-].*` "'$0'" }}{{ end }}
            {{- $broken := printf `{counter="violations", topic=%q, severity!~"info|warning|warn|low|minor|trivial|waived"}`
            $labels.topic }}
            {{- range printf `topk(1, sum by (rule) (topic:gatekeeper_counted:increase5m%s))
            or on () topk(1, sum by (rule) (topic:gatekeeper_counted:increase1h%s))` $broken $broken | query }},
            most often by {{ .Labels.rule }}; run: gatekeeper dlq show {{ $labels.topic }} --rule {{ template "word" .Labels.rule }}
            {{- else }}; run: gatekeeper status {{ $labels.topic }}{{ end }}

      # The owner has the fix, so the side is the producer's. `gatekeeper routes` sends this and the next to both.
      - alert: GatekeeperTopicHeld
        expr: |
          (max by (contract, topic, rule, major) (gatekeeper_topic_held) == 1)
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        labels: {severity: error, side: producer}
        annotations:
          summary: >-
            {{ $labels.name }}: {{ $labels.topic }} is held, since a flood of records breaks {{ $labels.rule }}.
            {{- define "word" }}{{ reReplaceAll `(?s)^-.*|.*[^\pL\pN_ .,:/*+=()\[\]{}-].*` "ID" .
            | reReplaceAll `.*[^\w.:/-].*` "'$0'" }}{{ end }}
            Register a corrected contract
            {{- with $labels.major }}, or take the major back
            (gatekeeper retire {{ template "word" $labels.contract }} --major {{ . }}){{ end }}
            {{- if not (match "^(malformed|schema|notice|too-large|overtaken)$" $labels.rule) }}, or let the records pass
            (gatekeeper waive {{ $labels.topic }} --rule {{ template "word" $labels.rule }} --for 1h --reason TEXT){{ end }},
            or accept the rejections (gatekeeper resume {{ $labels.topic }}).
            To choose, run: gatekeeper status {{ $labels.topic }}

      - alert: GatekeeperHoldEnding
        expr: |
          (max by (contract, topic) (gatekeeper_hold_used_ratio) > 0.5)
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        labels: {severity: critical, side: producer}
        annotations:
          summary: >-
            {{ $labels.name }}: the hold on {{ $labels.topic }} is {{ $value | humanizePercentage }} of the way to its end,
            when its rejections become dead letters; run: gatekeeper status {{ $labels.topic }}

      - alert: GatekeeperRuleWaived
        expr: |
          max by (contract, topic, rule) (gatekeeper_waiver_end_timestamp_seconds)
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        labels: {severity: info, side: producer}
        annotations:
          summary: >-
            {{ $labels.name }}: {{ $labels.rule }} is waived, and rejects no record of {{ $labels.topic }}
            until {{ $value | humanizeTimestamp }}; run: gatekeeper status {{ $labels.topic }}

      # Any share counts, since on the day each of these records becomes a dead letter.
      - alert: GatekeeperComingMajorRejects
        expr: |
          (
            sum by (contract, topic, major) (topic:gatekeeper_counted:increase1h{outcome="would_reject"})
            / sum by (contract, topic, major) (topic:gatekeeper_counted:increase1h{counter="coming_records"})
            and on (contract, topic, major) gatekeeper_major_effective_timestamp_seconds > time()
          )
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 5m
        labels: {severity: warning, side: producer}
        annotations:
          summary: >-
            {{ $labels.name }}: major {{ $labels.major }} would reject {{ $value | humanizePercentage }} of {{ $labels.topic }}
            {{- $here := printf `topic=%q, major=%q` $labels.topic $labels.major }}
            {{- range printf `topk(1, sum by (rule) (topic:gatekeeper_counted:increase1h{counter="coming_violations", %s}))`
            $here | query }}, most often by {{ .Labels.rule }}{{ end }}
            {{- range printf `max(gatekeeper_major_effective_timestamp_seconds{%s})` $here | query }};
            it takes effect at {{ .Value | humanizeTimestamp }}{{ end }}; run: gatekeeper status {{ $labels.topic }}

      # The CI examples register every hour, and a scheduled job may start late.
      - alert: GatekeeperSchemaOverdue
        expr: |
          (max by (contract, topic, major) (gatekeeper_schema_overdue) == 1)
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 90m
        labels: {severity: warning, side: producer}
        annotations:
          summary: "{{ $labels.name }}: major {{ $labels.major }} is in effect, but its schema is not in {{ $labels.topic }}-value; with its file, run: gatekeeper register FILE"

      - alert: GatekeeperSchemaDrift
        expr: |
          sum by (contract, topic) (topic:gatekeeper_counted:increase1h{counter="drifted_records"})
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 5m
        labels: {severity: info, side: producer}
        annotations:
          summary: "{{ $labels.name }}: records of {{ $labels.topic }} have fields that the contract lacks; run: gatekeeper drift {{ $labels.topic }}"

      - alert: GatekeeperReferenceUnverified
        expr: |
          sum by (contract, topic, rule) (topic:gatekeeper_counted:increase1h{counter="unverified_records"})
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        labels: {severity: warning, side: producer}
        annotations:
          summary: >-
            {{ $labels.name }}: in the last hour, {{ printf "%.0f" $value }} of the records of {{ $labels.topic }} passed
            {{ $labels.rule }} with no parent found; run: gatekeeper status {{ $labels.topic }}

      # The promise is the owner's, and so is the source topic.
      - alert: GatekeeperRetentionTooShort
        expr: |
          (
            min by (contract, topic) (gatekeeper_retention_configured_seconds)
            < max by (contract, topic) (gatekeeper_retention_promised_seconds)
          )
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 5m
        labels: {severity: warning, side: producer}
        annotations:
          summary: >-
            {{ $labels.name }}: {{ $labels.topic }} keeps records for {{ $value | humanizeDuration }}
            {{- range printf `max(gatekeeper_retention_promised_seconds{topic=%q})` $labels.topic | query }},
            but the contract promises {{ .Value | humanizeDuration }}{{ end }}; run: gatekeeper status {{ $labels.topic }}

      # Only a live major has the series, so retiring it ends the alert about its endOfLife.
      - alert: GatekeeperMilestoneNear
        expr: |
          max by (contract, topic, major, milestone) (
            gatekeeper_milestone_timestamp_seconds > time() <= time() + 30 * 86400
            or gatekeeper_milestone_timestamp_seconds{milestone="endOfLife"} <= time()
          )
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        labels: {severity: warning, side: producer}
        annotations:
          summary: >-
            {{ $labels.name }}: major {{ $labels.major }}
            {{ if gt $value (query "time()" | first | value) }}reaches{{ else }}is still live, though it reached{{ end }}
            its {{ $labels.milestone }} at {{ $value | humanizeTimestamp }}; run: gatekeeper status {{ $labels.topic }}

      - alert: GatekeeperNoLiveMajor
        expr: |
          (
            max by (contract, topic) (gatekeeper_live_majors) == 0
            unless on (contract, topic) gatekeeper_topic_paused == 1
          )
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 5m
        labels: {severity: warning, side: producer}
        annotations:
          summary: "{{ $labels.name }}: no major is live, so {{ $labels.topic }} passes unchecked; run: gatekeeper status {{ $labels.topic }}"

      - alert: GatekeeperLagGrowing
        expr: |
          (
            topic:gatekeeper_consumer_lag_records:sum > 10000 and deriv(topic:gatekeeper_consumer_lag_records:sum[5m]) > 0
            unless on (contract, topic) gatekeeper_topic_held == 1
          )
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 10m
        labels: {severity: warning, side: gate}
        annotations:
          summary: "{{ $labels.name }}: Gatekeeper is {{ $value | humanize }} records behind on {{ $labels.topic }}, and losing ground; run: gatekeeper status {{ $labels.topic }}"

      # Also sees what a worker takes for a quiet topic, such as records behind a producer's open transaction.
      - alert: GatekeeperTopicStalled
        expr: |
          (
            topic:gatekeeper_consumer_lag_records:sum > 0
            unless on (contract, topic) topic:gatekeeper_counted:increase5m{counter="records"}
            unless on (contract, topic) gatekeeper_topic_paused == 1
            unless on (contract, topic) gatekeeper_topic_held == 1
          )
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 2m
        labels: {severity: error, side: gate}
        annotations:
          summary: "{{ $labels.name }}: {{ $value | humanize }} records wait in {{ $labels.topic }}, and none is being judged; run: gatekeeper status {{ $labels.topic }}"

      - alert: GatekeeperNotJudging
        expr: |
          (
            max by (contract, topic) (gatekeeper_topic_not_judging) == 1
            unless on (contract, topic) gatekeeper_topic_paused == 1
            unless on (contract, topic) gatekeeper_topic_held == 1
          )
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 2m
        labels: {severity: error, side: gate}
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.topic }} is not being judged; run: gatekeeper status {{ $labels.topic }}"

      - alert: GatekeeperTopicPaused
        expr: |
          (max by (contract, topic) (gatekeeper_topic_paused) == 1)
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        for: 2m
        labels: {severity: error, side: gate}
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.topic }} is paused; run: gatekeeper status {{ $labels.topic }}"

      - alert: GatekeeperRetentionNear
        expr: |
          (max by (contract, topic) (gatekeeper_retention_used_ratio) > 0.5)
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        labels: {severity: critical, side: gate}
        annotations:
          summary: >-
            {{ $labels.name }}: records that wait in {{ $labels.topic }} have used {{ $value | humanizePercentage }}
            of its retention, after which Kafka deletes them unread; run: gatekeeper status {{ $labels.topic }}

      - alert: GatekeeperRecordsDeletedUnread
        expr: |
          sum by (contract, topic) (topic:gatekeeper_counted:increase1h{counter="unread_records"})
          * on (contract, topic) group_left (name, owner, support) topic:gatekeeper_contract:info
        labels: {severity: error, side: gate}
        annotations:
          summary: '{{ $labels.name }}: retention deleted about {{ printf "%.0f" $value }} unread records of {{ $labels.topic }}; run: gatekeeper status {{ $labels.topic }}'

      # Topics with unique keys pause under 256 MiB. The share says nothing of a disk that others fill, hence the floor.
      # The trend must hold in two hours running, since a restore takes its space in one step and then stops.
      - alert: GatekeeperDiskFilling
        expr: |
          min by (instance) (
            gatekeeper_state_dir_bytes{space="free"} < ignoring (space) (0.2 * sum without (space) (gatekeeper_state_dir_bytes))
            or gatekeeper_state_dir_bytes{space="free"} < 512 * 2^20
            or gatekeeper_state_dir_bytes{space="free"} < 256 * 2^20 - 86400 * deriv(gatekeeper_state_dir_bytes[1h])
            and gatekeeper_state_dir_bytes{space="free"} < 256 * 2^20 - 86400 * deriv(gatekeeper_state_dir_bytes[1h] offset 1h)
          )
        for: 10m
        labels: {severity: warning, side: gate, owner: gatekeeper}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B left for unique keys; their topics pause at 256MiB"

      # Workers share a login, so one alert for each check is enough.
      - alert: GatekeeperCheckSkipped
        expr: max by (check) (gatekeeper_check_skipped) == 1
        for: 5m
        labels: {severity: warning, side: gate, owner: gatekeeper}
        annotations:
          summary: "A worker may not make the safety check {{ $labels.check }}; its log names the grant"

      # Also true when the workers have vanished from service discovery.
      - alert: GatekeeperDown
        expr: absent(up{job="gatekeeper"} == 1)
        for: 2m
        labels: {severity: critical, side: gate, owner: gatekeeper}
        annotations:
          summary: No worker answers, so no record is being judged
