"""Drafts from dbt properties files."""
