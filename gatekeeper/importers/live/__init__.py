"""A draft from a live topic: its schema, and rules that a sample supports."""
