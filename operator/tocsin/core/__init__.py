"""Types and interfaces that every layer uses."""
