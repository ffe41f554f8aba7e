"""A contract to Avro."""
