"""Two versions of a contract to their changes. `contracts.py` is the way in."""
