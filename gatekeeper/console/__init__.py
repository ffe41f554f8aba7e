"""`gatekeeper console`: contracts, their health and a rule builder, in a browser."""
