"""A contract's text to one typed model with positions. Every way of spelling a promise ends here. No I/O."""
