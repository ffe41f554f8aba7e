"""Contracts where their authors keep them: in a folder, and in git."""
