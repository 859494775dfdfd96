"""Observing: what the repository and the forge say, and what follows from it without a model."""
