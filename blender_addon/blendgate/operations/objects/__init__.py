"""Operations that make, shape, place and organise objects."""
