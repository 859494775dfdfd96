"""From what a test runner wrote to how each test ended."""
