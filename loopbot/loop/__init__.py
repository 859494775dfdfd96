"""One iteration, from gathered facts to a receipt. Start reading at iteration.py."""
