"""Databases and other servers, started beside a command."""
