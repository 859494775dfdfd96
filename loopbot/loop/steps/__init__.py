"""One module for each step that `decide` can choose. A step returns a result, and `finish` commits it."""
