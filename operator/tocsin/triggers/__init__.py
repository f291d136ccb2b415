"""Triggers: a file a connector."""
