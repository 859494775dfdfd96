"""Adopting loopbot: what `init` finds and writes, and what `doctor` checks."""
