"""Columns of any type, converted to the types that rules read."""
