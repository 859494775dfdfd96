"""Processes, signals and folders on this machine."""
