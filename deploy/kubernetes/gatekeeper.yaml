# See docs/reference/settings.md. Passwords belong in the Secret.
bootstrap_servers: kafka.example.com:9093
registry_url: https://schemas.example.com
group: gatekeeper
mode: observe
from: latest
kafka:
  security.protocol: SASL_SSL
  sasl.mechanism: SCRAM-SHA-512
