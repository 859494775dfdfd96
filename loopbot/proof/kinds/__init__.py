"""The proofs of work that no test can show by going from red to green."""
