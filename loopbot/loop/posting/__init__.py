"""Writing to the forge, exactly once."""
