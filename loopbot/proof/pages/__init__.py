"""The app's pages, on the base and on the change."""
