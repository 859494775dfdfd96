"""`install` and `setup`: running them, and keeping what the base's have made."""
