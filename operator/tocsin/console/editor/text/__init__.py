"""A manifest as text: changing it without disturbing its comments, and keeping its credentials back."""
