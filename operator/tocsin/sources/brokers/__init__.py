"""Sources that read from a message broker."""
