"""loopbot: the model proposes, the harness proves."""
