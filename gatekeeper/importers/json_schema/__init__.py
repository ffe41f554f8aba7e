"""A draft from a JSON Schema. `schema.py` is the way in."""
