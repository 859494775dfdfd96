"""One check a file. Each returns its findings."""
