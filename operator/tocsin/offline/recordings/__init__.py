"""Reading files of recorded events."""
