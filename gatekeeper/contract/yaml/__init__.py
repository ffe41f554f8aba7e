"""A contract file's bytes to a tree whose nodes know their line and column."""
