"""Results in, findings out. Nothing here starts a process."""
