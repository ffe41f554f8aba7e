"""Drafts from Data Contract Specification files (datacontract.com)."""
