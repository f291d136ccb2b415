"""Triggers that run a statement on a database."""
