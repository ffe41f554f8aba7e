"""A frame to violations, duplicates and window verdicts."""
