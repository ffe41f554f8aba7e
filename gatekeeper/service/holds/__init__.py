"""Holding a topic in place of a flood of dead letters. See docs/reference/holds.md."""
