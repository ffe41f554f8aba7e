"""`gatekeeper run`: the worker that consumes topics and enforces their contracts. Start at `worker.py`."""
