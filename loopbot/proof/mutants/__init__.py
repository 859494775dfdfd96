"""Small breakages of a change's source. They are only made here; `checks/mutants.py` runs them."""
