"""Files and data frames checked against a contract, as one window."""
