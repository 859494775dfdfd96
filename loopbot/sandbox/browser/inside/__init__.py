"""What runs in the sandbox. It imports nothing of loopbot that `kit.py` does not copy there."""
