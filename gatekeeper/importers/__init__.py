"""Drafts of contracts, from what a team already has."""
