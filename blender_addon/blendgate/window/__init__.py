"""The artist's window as the writer of a project."""
