"""The commands that copy state to a file and back."""
