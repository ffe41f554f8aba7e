apiVersion: 1
datasources:
  - name: Prometheus
    uid: gatekeeper-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s # The scrape interval, from which Grafana derives $__rate_interval.
