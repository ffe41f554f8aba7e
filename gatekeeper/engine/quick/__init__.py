"""A quick test that one record is surely valid. It never rejects: a doubtful record is for the engine to judge."""
