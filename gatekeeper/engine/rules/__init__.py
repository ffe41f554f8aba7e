"""Record rules as polars expressions, and the words for their violations."""
