"""Sources that are sent their events over HTTP."""
