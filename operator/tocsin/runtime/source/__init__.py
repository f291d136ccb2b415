"""Running an EventSource."""
