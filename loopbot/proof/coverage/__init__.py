"""Which changed lines the tests run."""
