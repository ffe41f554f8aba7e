"""Avro schemas: compiling a contract to one, and comparing two."""
