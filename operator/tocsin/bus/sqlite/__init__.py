"""The embedded bus, in a SQLite file."""
