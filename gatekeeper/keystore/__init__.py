"""Remembered keys on local disk. It is only a cache of the keys topic, and may be deleted when no worker runs."""
