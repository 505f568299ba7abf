"""Runs agents' Python, for `python` and `exec`."""
