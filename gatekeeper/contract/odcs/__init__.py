"""The ODCS standard's keys, read into the model. `read.py` is the way in."""
