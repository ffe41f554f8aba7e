"""A rule's SQL, parsed and translated to typed terms. It is never executed here."""
