"""Protobuf, in Confluent's framing."""
