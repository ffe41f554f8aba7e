"""What CI asks about a contract: `lint`, `diff` and `coverage`. No I/O."""
