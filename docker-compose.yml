# The whole system on one machine, with example traffic. It has no logins, so its ports stay on loopback.
# See docs/guides/production.md.
name: gatekeeper

x-gatekeeper: &gatekeeper
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-patience: &patience
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The defaults ask for three brokers, so on one no group would form and no transaction start.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *patience
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]

  registry:
    image: confluentinc/cp-schema-registry:8.0.0
    depends_on:
      kafka: {condition: service_healthy}
    ports: ["127.0.0.1:8081:8081"]
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: PLAINTEXT://kafka:19092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: "1"
    healthcheck:
      <<: *patience
      # Later tags of this image have neither curl nor wget.
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8081/subjects')"]

  register:
    <<: *gatekeeper
    # The examples that have traffic. The others' topics don't exist here.
    command: [register, /contracts/orders.odcs.yaml, /contracts/sales.odcs.yaml, /contracts/customers.odcs.yaml]
    depends_on:
      registry: {condition: service_healthy}
    environment:
      GATEKEEPER_REGISTRY_URL: http://registry:8081
    volumes: ["./contracts:/contracts:ro"]

  gatekeeper:
    <<: *gatekeeper
    command: [run]
    restart: on-failure
    stop_grace_period: 15s
    depends_on:
      register: {condition: service_completed_successfully}
    ports: ["127.0.0.1:9464:9464"]
    environment:
      GATEKEEPER_BOOTSTRAP_SERVERS: kafka:19092
      GATEKEEPER_REGISTRY_URL: http://registry:8081
      GATEKEEPER_MODE: enforce
    volumes: ["state:/var/lib/gatekeeper"]
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]

  traffic:
    <<: *gatekeeper
    entrypoint: [python, /example_traffic.py]
    command: [--bootstrap-servers, "kafka:19092", --registry-url, "http://registry:8081"]
    init: true
    restart: on-failure
    depends_on:
      register: {condition: service_completed_successfully}
    volumes: ["./deploy/example_traffic.py:/example_traffic.py:ro"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  routes:
    <<: *gatekeeper
    command: [routes, /routing.yml, --output, /var/lib/gatekeeper/alertmanager.yml]
    depends_on:
      register: {condition: service_completed_successfully}
    environment:
      GATEKEEPER_REGISTRY_URL: http://registry:8081
    volumes:
      - ./deploy/alertmanager/routing.yml:/routing.yml:ro
      # A new volume takes the owner of the folder that it covers, and this is the one that the image's user may write.
      - routes:/var/lib/gatekeeper

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command: [--config.file=/routes/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    depends_on:
      routes: {condition: service_completed_successfully}
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager/gatekeeper.tmpl:/etc/alertmanager/gatekeeper.tmpl:ro
      - routes:/routes:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    image: grafana/grafana:12.1.1
    depends_on:
      prometheus: {condition: service_healthy}
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/var/lib/grafana/dashboards:ro
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  alertmanager:
  kafka:
  prometheus:
  routes:
  state:
