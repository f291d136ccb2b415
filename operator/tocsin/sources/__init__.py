"""Event sources: a file a connector."""
