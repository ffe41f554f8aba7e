apiVersion: 1
providers:
  - name: Gatekeeper
    folder: Gatekeeper
    type: file
    options:
      path: /var/lib/grafana/dashboards
