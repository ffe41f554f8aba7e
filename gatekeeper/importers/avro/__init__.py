"""Drafts from Avro schemas, in a file or under a registry subject."""
