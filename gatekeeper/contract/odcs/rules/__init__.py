"""Constraints, `quality` entries and service levels, read into rules."""
