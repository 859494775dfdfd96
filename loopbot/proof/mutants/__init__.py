"""Small breakages of a change's source. `checks/mutants.py` picks which to run, and counts."""
