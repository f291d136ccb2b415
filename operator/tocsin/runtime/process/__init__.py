"""One process: what it runs, its ports and its health."""
