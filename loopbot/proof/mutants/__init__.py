"""Small breakages of a change's source. `tally.py` picks which to run, and counts."""
