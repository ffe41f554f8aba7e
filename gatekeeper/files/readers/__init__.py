"""A file's bytes to a table. `any_file.py` chooses the reader."""
