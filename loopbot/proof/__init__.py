"""The ladder. It knows no model and no forge."""
