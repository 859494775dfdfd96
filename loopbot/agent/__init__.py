"""The model: its driver, its tools and its roles."""
