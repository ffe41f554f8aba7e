"""Registration, and the contracts stored in the schema registry."""
