"""Kafka clients, admin requests, reading spans of a topic, and committing."""
