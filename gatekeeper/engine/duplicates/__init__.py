"""Unique keys: finding duplicates, and remembering the keys that were seen."""
