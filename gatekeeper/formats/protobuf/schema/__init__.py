"""The `.proto` language: reading it, writing it and comparing it."""
