"""Judging a project's settings by running them, and having a model mend them."""
