"""References between topics: which children lack a parent, and when that is proven."""
