"""How `init` finds out what a repository needs. `conclude.py` puts the parts together."""
