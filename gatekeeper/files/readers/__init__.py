"""A file to tables, a part at a time. `any_file.py` chooses the reader."""
