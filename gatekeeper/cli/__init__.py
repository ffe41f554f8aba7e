"""The command line: `commands/` reads arguments and wires things up, and `render/` prints the results."""
