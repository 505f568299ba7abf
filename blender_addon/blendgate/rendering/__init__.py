"""Looks, stills, animations and the render farm."""
