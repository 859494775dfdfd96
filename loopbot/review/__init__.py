"""The evaluator, for loopbot's own changes and for anyone's."""
