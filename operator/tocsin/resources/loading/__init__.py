"""From files to validated resources."""
