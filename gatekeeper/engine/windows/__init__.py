"""Window rules: stream time, each partition's partial aggregates, and verdicts."""
