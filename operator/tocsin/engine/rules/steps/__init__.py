"""Rule steps: a file for each."""
