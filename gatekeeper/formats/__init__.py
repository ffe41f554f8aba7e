"""How records are written: the `Format` protocol, and one folder for each format. No I/O."""
