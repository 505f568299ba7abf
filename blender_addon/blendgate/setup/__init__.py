"""Packing, installing and checking the extension."""
