"""Avro records. `format.py` is the way in."""
