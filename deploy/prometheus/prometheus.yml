global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - /etc/prometheus/alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: gatekeeper
    # The name resolves to every worker, and each must be scraped: its counts are only its own.
    dns_sd_configs:
      - names: [gatekeeper]
        type: A
        port: 9464
        refresh_interval: 15s
