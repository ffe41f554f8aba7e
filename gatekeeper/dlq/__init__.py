"""Dead letters: summarising them, reading them and sending them again."""
