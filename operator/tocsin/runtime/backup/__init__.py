"""Copying the state on a bus into a file while it runs, and from that file onto another bus."""
