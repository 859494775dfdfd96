"""The settings in .loop/config.yml: their types, and reading them."""
