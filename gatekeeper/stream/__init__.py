"""The worker: Kafka's side of the gate."""
