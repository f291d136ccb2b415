"""From what a pass found to a resource's status."""
