"""A contract file to its findings. `linter.py` is the way in."""
