"""A contract's SQL, run on whole files by DuckDB."""
