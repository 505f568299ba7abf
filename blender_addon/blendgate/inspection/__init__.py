"""Reads the scene for `facts`, `check` and `describe`. Nothing here changes it."""
