"""Backlog.md: a folder with a file for each task."""
