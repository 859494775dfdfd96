"""Ending a run: its result, or what halted it, and the receipt."""
