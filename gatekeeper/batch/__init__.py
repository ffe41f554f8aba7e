"""Files checked against a contract, as one window."""
