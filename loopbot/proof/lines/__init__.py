"""The changed lines of source, as coverage and mutants see them."""
