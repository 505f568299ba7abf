"""The Blenders that the engine starts, and how they answer it."""
