"""YAML text to one typed model with positions. All spellings end here."""
