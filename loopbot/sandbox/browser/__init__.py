"""A browser in the sandbox, beside the app."""
