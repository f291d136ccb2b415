"""The loops that do I/O."""
