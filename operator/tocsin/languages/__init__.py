"""The languages of a manifest, each compiled once, at load."""
