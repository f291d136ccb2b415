"""The journal: a fenced log that holds a resource's state and its lease."""
