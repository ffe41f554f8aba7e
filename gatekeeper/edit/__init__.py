"""Changes to a contract's text that leave every other byte as it was. No I/O."""
