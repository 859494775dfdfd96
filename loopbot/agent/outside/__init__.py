"""Another agent as the builder. It holds no key: its requests go through the harness, which pays and counts."""
