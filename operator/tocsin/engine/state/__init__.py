"""What the engine remembers, in memory and as it is journalled."""
