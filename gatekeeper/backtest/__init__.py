"""What a contract would do to a topic's recent records. Nothing is written."""
