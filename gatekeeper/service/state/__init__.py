"""The state topics: their layout, and restoring a partition from them."""
