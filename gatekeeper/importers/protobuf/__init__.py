"""Protobuf schemas, from a file or a registry."""
