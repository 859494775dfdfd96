"""Putting a role in front of a tree."""
