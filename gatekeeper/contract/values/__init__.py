"""The values that contracts and records spell out: times, patterns, formats and type names."""
