"""A draft from SQL that defines tables."""
