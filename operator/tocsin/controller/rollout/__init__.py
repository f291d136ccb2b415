"""Giving running pods a new image or new settings of the operator's, a few resources at a time."""
