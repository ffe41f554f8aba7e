"""A contract as the rest of the product sees it: topics, fields and rules."""
