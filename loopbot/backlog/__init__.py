"""Backlog formats, told apart by content and written back in their own style."""
