"""Data contracts, enforced on Kafka. What this module exports is the public API; the rest is private."""

__version__ = "0.1.0"
__all__ = ["__version__"]
