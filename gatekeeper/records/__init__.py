"""Message bytes to a frame."""
