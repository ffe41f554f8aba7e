"""Obeying the controls of a group, giving them, and reporting back."""
