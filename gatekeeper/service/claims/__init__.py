"""Who may serve a topic: one mode in a group, and one group for a valid topic."""
