"""Drafts from what Kafka Connect and Debezium say of their records."""
