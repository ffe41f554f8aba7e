"""A contract as a pandera schema for polars."""
