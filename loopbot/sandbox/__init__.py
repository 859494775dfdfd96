"""Trees on disk, and the sandbox in which commands run on them."""
