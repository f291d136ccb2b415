"""Rule steps: a file a step."""
