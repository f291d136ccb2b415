"""Connections to other systems, which sources and triggers share."""
