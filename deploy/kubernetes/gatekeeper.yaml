# See docs/reference/settings.md. Passwords belong in the Secret.
bootstrap_servers: kafka.example.com:9093
registry_url: https://schemas.example.com
group: gatekeeper
mode: observe
from: latest
max_remembered_keys: 2000000 # The Deployment's memory is sized for this.
kafka:
  security.protocol: SASL_SSL
  sasl.mechanism: SCRAM-SHA-512
