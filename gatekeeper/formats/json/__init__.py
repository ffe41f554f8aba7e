"""JSON documents. `format.py` is the way in."""
