"""A live table to a draft. Its definition is put into SQL, and read as a file of SQL would be."""
