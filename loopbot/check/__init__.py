"""Proving anyone's commits with no model: `verify` and the pre-push hook."""
