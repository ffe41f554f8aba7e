"""Telling a flood of rejections from a few, before they are committed. See docs/reference/holds.md."""
